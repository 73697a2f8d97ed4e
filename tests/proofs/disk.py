"""A disk that a test can fill, break or cut the power to. disk.c is the other half."""

import contextlib
import struct
import subprocess
from pathlib import Path

from budgetd.store.location import sqlite_path
from tests.harness.tools import require_tool


def build_library(folder):
    library, source = folder / "disk.so", Path(__file__).with_suffix(".c")
    flags = "-shared", "-fPIC", "-O1", "-Wall", "-Wextra", "-Werror"
    subprocess.run([require_tool("gcc"), *flags, "-o", library, source, "-ldl"], check=True)
    return library


class Disk:
    """Under the ledger of a sidecar that has not started yet."""

    def __init__(self, sidecar, library):
        self._ledger = sqlite_path(sidecar.config)
        self._folder = sidecar.folder / "disk"
        self._folder.mkdir()
        sidecar.environment |= {"LD_PRELOAD": str(library), "DISK": str(self._folder)}

    @contextlib.contextmanager
    def being(self, fault):
        """One of: full, failing or hanging (its syncs), read-only."""
        (self._folder / fault).touch()
        yield
        (self._folder / fault).unlink()

    def cut_power(self, rng=None):
        """With the sidecar dead, drops what it had not synced: all, or with `rng` any part.

        Returns how many writes were dropped.
        """
        dropped = 0
        for name in "ledger.db", "ledger.db-wal":
            file, synced = self._ledger.with_name(name), self._folder / name
            dirty = self._folder / f"{name}.dirty"
            for each in file, synced, dirty:
                each.touch()
            odds = rng.choice((0, 0.5, 0.9)) if rng else 0
            written = file.read_bytes()
            with synced.open("r+b") as disk:
                for offset, length in struct.iter_unpack("qq", dirty.read_bytes()):
                    if odds and rng.random() < odds:
                        disk.seek(offset)
                        disk.write(written[offset : offset + length])
                    else:
                        dropped += 1
            file.write_bytes(synced.read_bytes())
            dirty.unlink()
        self._ledger.with_name("ledger.db-shm").unlink(missing_ok=True)
        return dropped
