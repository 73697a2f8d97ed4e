"""MeterService.Pipeline, driven batch by batch."""

import queue

from budgetd.v1 import meter_pb2 as pb


class Stream:
    """`responses` yields as the test reads it, and no sooner."""

    def __init__(self, sidecar):
        self._batches = queue.SimpleQueue()
        self.responses = sidecar.meter.Pipeline(iter(self._batches.get, None), timeout=120)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.finish()
        self.responses.cancel()

    def send(self, *calls):
        self._batches.put(pb.PipelineRequest(calls=calls))

    def finish(self):
        """Sends nothing more."""
        self._batches.put(None)

    def results(self, count):
        """The next results, by tag."""
        found = []
        while len(found) < count:
            found += next(self.responses).results
        assert len({result.tag for result in found}) == len(found) == count
        return {result.tag: result for result in found}


def commit_call(tag, hold_id, cost):
    return pb.Call(tag=tag, commit=pb.CommitRequest(hold_id=hold_id, cost=cost))
