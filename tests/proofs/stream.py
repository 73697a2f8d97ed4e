"""A bare Pipeline stream, with none of a client's retries."""

import queue

from budgetd.v1 import meter_pb2 as pb
from tests.harness.issuers import RESOURCE
from tests.harness.messages import to_proto


class Stream:
    def __init__(self, stub):
        self._outbox = queue.SimpleQueue()
        self._responses = stub.Pipeline(iter(self._outbox.get, None), wait_for_ready=True)

    def send(self, calls):
        self._outbox.put(pb.PipelineRequest(calls=calls))

    def receive(self):
        return next(self._responses)

    def collect(self, count):
        """The results of the one batch in flight, which has `count` calls."""
        results, done = [], False
        while not done or len(results) < count:
            response = self.receive()
            results += response.results
            done |= response.batch_done
        return results

    def ask(self, calls):
        """The results of these calls, in order. It tags them."""
        results = []
        for tag, call in enumerate(calls):
            call.tag = tag
        for start in range(0, len(calls), 1000):
            self.send(batch := calls[start : start + 1000])
            results += self.collect(len(batch))
        return sorted(results, key=lambda result: result.tag)

    def close(self):
        self._outbox.put(None)
        self._responses.cancel()


def reserve_call(hold_id, signed, max_cost):
    return pb.Call(reserve=pb.ReserveRequest(hold_id=hold_id, request=signed, max_cost=max_cost))


def commit_call(hold_id, cost):
    return pb.Call(commit=pb.CommitRequest(hold_id=hold_id, cost=cost))


def issuer_call(issuer, path, **body):
    request, content = issuer.calling(RESOURCE).post_json(path, body)
    return pb.Call(forward=pb.ForwardRequest(request=to_proto(request), body=content))


def revoke_call(issuer, agent):
    return issuer_call(issuer, "/aauth/revoke", jti=agent.claims["jti"], exp=agent.claims["exp"])
