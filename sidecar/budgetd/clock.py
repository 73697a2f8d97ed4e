"""The only place that reads the time, so that tests can replace it."""

import time

# Unlike CLOCK_MONOTONIC on Linux, this runs on through a suspend, as the wall clock does.
_STEADY = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
_PROCESS_START = time.time()


class Clock:
    stall_ms = 10_000
    """A process that has not reached its ledger for this long was down, in effect."""

    def wall_ms(self) -> int:
        return time.time_ns() // 1_000_000

    def seconds(self) -> int:
        return self.wall_ms() // 1000

    def steady_ms(self) -> int:
        """Elapsed time from an arbitrary start. Setting the wall clock does not move it."""
        return time.clock_gettime_ns(_STEADY) // 1_000_000

    def ledger_ms(self, database_ms: int) -> int:
        """The time on a shared database. Its clock wins, so that all replicas agree."""
        return database_ms

    def leave_first_second(self) -> None:
        """Waits out the second in which this process started.

        An epoch starts on a whole second, and must not share it with the process before.
        """
        time.sleep(min(1.0, max(0.0, int(_PROCESS_START) + 1 - time.time())))
