"""Outside programs, packages and files. A test that lacks one skips, and says what it lacks."""

import os
import shutil
import socket
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools"
SHARED = ROOT.parent / "shared"

os.environ["PATH"] = f"{TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}"


def require_tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed; .ci/run installs it")


def require_path(path):
    return path if path.exists() else pytest.skip(f"{path} is missing")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, timeout=30):
    """Polls until `condition()` is true, and returns it. For other processes, not for time."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not true after {timeout} s"
        time.sleep(0.02)
    return result
