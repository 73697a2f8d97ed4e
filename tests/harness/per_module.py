"""One clock, person server and sidecar for all of a module's tests. Import them in a conftest.

Tests that share them use people of their own, and only ever move the clock forward.
"""

import pytest

from tests.harness.clocks import SharedClock
from tests.harness.issuers import Issuer
from tests.harness.sidecar import Sidecar, meter_settings

__all__ = ["clock", "ps", "settings", "sidecar"]


@pytest.fixture(scope="module")
def clock(tmp_path_factory):
    return SharedClock(tmp_path_factory.mktemp("clock") / "clock")


@pytest.fixture(scope="module")
def ps(clock):
    issuer = Issuer(clock)
    yield issuer
    issuer.close()


@pytest.fixture(scope="module")
def settings(ps):
    return meter_settings([ps])


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory, settings, clock):
    sidecar = Sidecar(tmp_path_factory.mktemp("sidecar"), settings, clock).start()
    yield sidecar
    sidecar.kill()
    assert [line for line in sidecar.logs() if line["level"] == "error"] == []
