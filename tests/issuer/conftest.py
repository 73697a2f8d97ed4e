import pytest

from tests.harness.issuers import RESOURCE
from tests.issuer.parties import Office, new_key


@pytest.fixture
def clock(clock):
    """At the next noon, so that no test meets the end of a period by chance."""
    clock.advance((43_200 - clock.seconds()) % 86_400)
    return clock


@pytest.fixture
def ps(make_issuer, tmp_path):
    return make_issuer(key=new_key(tmp_path / "ps.pem"))


@pytest.fixture
def make_office(make_sidecar, ps, tmp_path):
    """Starts an issuer sidecar for the resource at `url`. Keywords are config sections."""

    def make(url, server=ps, key_file="ps.pem", issuer=(), **sections):
        section = {
            "id": server.identifier,
            "key_file": str(tmp_path / key_file),
            "kid": "k1",
            "resources": [{"issuer": RESOURCE, "connect_to": url}],
            **dict(issuer),
        }
        return Office(make_sidecar(resource=None, trust=[], issuer=section, **sections), server)

    return make
