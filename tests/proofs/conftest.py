import json

import pytest

from tests.proofs.disk import build_library
from tests.proofs.form import LONG


@pytest.fixture
def report(request, capsys):
    """Prints a long form's figures."""

    def show(**figures):
        if LONG:
            with capsys.disabled():
                print(f"\n{request.node.name}: {json.dumps(figures)}")

    return show


@pytest.fixture(scope="session")
def disk_library(tmp_path_factory):
    return build_library(tmp_path_factory.mktemp("disk"))
