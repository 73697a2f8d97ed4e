"""A new ledger refuses what a lost one may have served, even if the issuer's clock is ahead."""

import contextlib
import time

import pytest

from budgetd.net.discovery import http_date
from tests.harness.clocks import NOON, ManualClock
from tests.harness.issuers import Issuer


@pytest.mark.parametrize("lead_s", [0, 1, 20, 60])
async def test_tokens_are_dated_by_the_issuers_own_clock(make_local, clock, lead_s):
    theirs = ManualClock(NOON + lead_s)

    def advance(seconds):
        clock.advance(seconds)
        theirs.advance(seconds)

    with contextlib.closing(Issuer(theirs)) as ps:
        lost = await make_local(trust=[ps])
        advance(5)
        agent = ps.grant(1000)
        assert (await lost.meter.reserve("a", agent.request(), 1000)).reserved == 1000

        advance(1)
        new = await make_local(trust=[ps])
        assert "ledger began" in (await new.verify(agent.request())).detail
        advance(1)
        assert await new.verify(ps.grant(1000).request()) is None
        advance(120)
        assert "ledger began" in (await new.verify(agent.request())).detail


def test_a_date_with_no_zone_is_in_utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        found = http_date({"date": "Fri Jan 15 12:00:00 2027"}, "date")
    time.tzset()
    assert found == NOON
