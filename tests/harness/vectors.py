"""Third-party test vectors, which are kept beside the checkout."""

import json

import pytest

from tests.harness.tools import SHARED, require_path

CONFORMANCE = SHARED / "vectors/aauth-conformance/budgets-vectors.extract.json"
REGENT = SHARED / "vectors/regent-httpsig/aauth-budgets-vectors.json"
RFC_9421 = SHARED / "vectors/rfc9421/appendix-b.json"


def vectors(path):
    return json.loads(require_path(path).read_text())


def conformance(*operations):
    """Test parameters: aauth-conformance's cases for these operations."""
    if not CONFORMANCE.exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason=f"{CONFORMANCE} is missing"))]
    cases = vectors(CONFORMANCE)["vectors"]
    return [pytest.param(c, id=c["id"]) for c in cases if c["input"]["op"] in operations]
