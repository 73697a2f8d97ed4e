from tests.harness.local import *  # noqa: F403
