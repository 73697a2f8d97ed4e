"""What every failure of the ledger must look like from outside."""

import contextlib

from budgetd.v1 import errors_pb2
from tests.harness.messages import new_id, to_proto
from tests.harness.tools import eventually
from tests.proofs.stream import Stream, commit_call, reserve_call


class Outage:
    """Make it before the fault: it spends 100 of a token's 1,000, and holds 50 more."""

    def __init__(self, sidecar, ps):
        self.sidecar, self.agent, self._ps = sidecar, ps.grant(1000), ps
        sidecar.spend(self.agent, 100)
        signed = to_proto(self.agent.request())
        self._calls = [reserve_call(new_id(), signed, 10) for _ in range(20)]
        self._calls.append(commit_call(sidecar.hold(self.agent, 50), 30))

    def _ask(self):
        with contextlib.closing(Stream(self.sidecar.meter)) as stream:
            return stream.ask(self._calls)

    def expect_failure(self, cause):
        """20 Reserves and a Commit all fail, and the sidecar says why."""
        sidecar = self.sidecar
        reasons = {result.error.reason for result in self._ask()}
        assert reasons == {errors_pb2.ERROR_REASON_LEDGER_UNAVAILABLE}
        assert sidecar.revoke(self._ps, self._ps.grant()).status == 503
        eventually(lambda: cause in sidecar.admin("/readyz").body.decode())
        assert not sidecar.ready()
        assert sidecar.admin("/healthz").status == 200
        assert any(line["level"] == "error" for line in sidecar.logs())

    def expect_recovery(self):
        """With no call to prompt it. The failed calls, sent again, then count once."""
        eventually(self.sidecar.ready)
        assert not any(result.HasField("error") for result in self._ask())
        self.expect_figures()

    def expect_figures(self):
        balance = self.sidecar.balance(self.agent)
        assert (balance.spent, balance.held) == (130, 200)
