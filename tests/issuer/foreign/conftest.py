"""One issuer sidecar in front of scripted resources. Each test has a person of its own."""

import pytest

from tests.harness.clocks import SharedClock
from tests.harness.issuers import Issuer
from tests.harness.messages import new_id
from tests.harness.sidecar import Sidecar, meter_settings
from tests.issuer.parties import Office, new_key
from tests.issuer.scripted import Scripted


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("issuer")
    clock = SharedClock(folder / "clock")
    resource, ps = Scripted(clock), Issuer(clock, key=new_key(folder / "ps.pem"))
    section = {"id": ps.identifier, "key_file": "ps.pem", "kid": "k1"}
    section["resources"] = resource.peers()
    sidecar = Sidecar(folder, meter_settings(resource=None, issuer=section), clock).start()
    yield Office(sidecar, ps), resource
    sidecar.kill()
    resource.close()
    ps.close()
    assert [line for line in sidecar.logs() if line["level"] == "error"] == []


@pytest.fixture
def clock(shared):
    """Early in a day, and only ever moved forward."""
    clock = shared[0].clock
    if not 600 < clock.seconds() % 86_400 < 43_200:
        clock.advance((3600 - clock.seconds()) % 86_400)
    return clock


@pytest.fixture
def resource(shared):
    return shared[1]


@pytest.fixture
def sub():
    return new_id()


@pytest.fixture
def office(shared, clock, sub):
    """For a new person, with a ceiling of 1,000."""
    office = shared[0].about(sub=sub)
    office.set_ceiling(1000)
    return office
