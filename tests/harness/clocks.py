"""Clocks that a test moves."""

import mmap
import struct

from budgetd.clock import Clock

NOON = 1_800_014_400  # Friday, 15 January 2027, 12:00 UTC


class ManualClock(Clock):
    """Stands still. Time that a test skips does not count as the sidecar's downtime."""

    stall_ms = 2**62

    def __init__(self, seconds=NOON):
        self._cells = bytearray(16)
        self._set(seconds * 1000, 1)

    def _set(self, wall_ms, steady_ms):
        self._cells[:] = struct.pack("qq", wall_ms, steady_ms)

    def _get(self):
        return struct.unpack("qq", self._cells[:])

    def wall_ms(self):
        return self._get()[0]

    def steady_ms(self):
        return self._get()[1]

    def ledger_ms(self, database_ms):
        return self.wall_ms()

    def leave_first_second(self):
        pass

    def advance(self, seconds):
        """Time passes."""
        self._set(*(cell + round(seconds * 1000) for cell in self._get()))

    def jump(self, seconds):
        """Someone sets the wall clock."""
        wall_ms, steady_ms = self._get()
        self._set(wall_ms + round(seconds * 1000), steady_ms)


class SharedClock(ManualClock):
    """The real time plus offsets, kept in a file that sidecar processes follow too."""

    def __init__(self, path):
        self.path = path
        with open(path, "a+b") as file:
            file.truncate(16)
            self._cells = mmap.mmap(file.fileno(), 16)

    def wall_ms(self):
        return Clock.wall_ms(self) + self._get()[0]

    def steady_ms(self):
        return Clock.steady_ms(self) + self._get()[1]

    def ledger_ms(self, database_ms):
        return database_ms + self._get()[0]
