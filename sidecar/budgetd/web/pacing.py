"""Keeps threads that only watch the sidecar from taking the interpreter from its work."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

SHARE = 0.1
"""Of one processor, in the long run."""
BURST_S = 0.3

_LONGEST_WAIT_S = 1.0


class Pacer:
    def __init__(self) -> None:
        self._earned_at = 0.0  # When the processor time used so far will have been earned.

    def run(self, work: Callable[..., T], *arguments: object) -> T:
        """Call it on a worker thread. It waits first, if earlier work has used up the burst."""
        wait_s = self._earned_at - time.monotonic() - BURST_S / SHARE
        if wait_s > 0:
            time.sleep(min(wait_s, _LONGEST_WAIT_S))
        started_s = time.thread_time()
        try:
            return work(*arguments)
        finally:
            now, used_s = time.monotonic(), time.thread_time() - started_s
            earned_at = max(self._earned_at, now) + used_s / SHARE
            self._earned_at = min(earned_at, now + BURST_S / SHARE + _LONGEST_WAIT_S)
