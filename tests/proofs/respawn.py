"""Starts a sidecar again and again, by forking a process that has done its imports."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

from budgetd.cli.serve import run
from budgetd.clock import Clock
from budgetd.config.load import load_config
from tests.harness.tools import ROOT


class Respawner:
    def __init__(self, sidecar):
        self._log = sidecar.log_file.open("a")
        self._parent = subprocess.Popen(
            [sys.executable, "-m", "tests.proofs.respawn", sidecar.config_file],
            cwd=ROOT,
            env=os.environ | sidecar.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
        )
        self._pid = None

    def start(self):
        self._parent.stdin.write(b"\n")
        self._pid = int(self._parent.stdout.readline())

    def kill(self):
        """Returns once it is gone. It must not have ended by itself."""
        pid, self._pid = self._pid, None
        os.kill(pid, signal.SIGKILL)
        self._parent.stdin.write(b"\n")
        assert int(self._parent.stdout.readline()) == -signal.SIGKILL

    def close(self):
        if self._pid is not None:
            with contextlib.suppress(AssertionError):
                self.kill()
        self._parent.communicate()
        self._log.close()


def _main():
    config = load_config(Path(sys.argv[1]), os.environ)
    if config.ledger.url:
        import budgetd.store.postgres  # noqa: F401
    while sys.stdin.readline():
        if not (pid := os.fork()):
            run(config, Clock())
            os._exit(0)
        print(pid, flush=True)
        sys.stdin.readline()  # Until then the child is not reaped, so its pid stays its own.
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)


if __name__ == "__main__":
    _main()
