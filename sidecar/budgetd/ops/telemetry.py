"""What the sidecar reports about itself."""

from budgetd.clock import Clock
from budgetd.config.schema import Config
from budgetd.observer import Observer


class Telemetry(Observer):
    def __init__(self, config: Config, clock: Clock) -> None:
        self._config = config
        self._clock = clock
