from tests.harness.per_module import *  # noqa: F403
