"""Reading ceilings from a snapshot of the ledger, for people who watch it."""

from collections.abc import Mapping

from budgetd.aauth.bodies import Epoch
from budgetd.ceiling.position import Draw, Exposure, Position
from budgetd.ceiling.records import Allocation, Person
from budgetd.config.issuer import require_issuer
from budgetd.config.schema import Config
from budgetd.store.book import HEADS
from budgetd.store.database import Database
from budgetd.store.issuer_book import ALLOCATIONS, CEILINGS, ROLE, UNSETTLED


def where(columns: Mapping[str, str | None]) -> tuple[str, list[str]]:
    """A condition that each column equals its value, unless that is None."""
    given = {name: value for name, value in columns.items() if value is not None}
    return " AND ".join([f"{name} = ?" for name in given] or ["1 = 1"]), list(given.values())


class Overview:
    """Use it inside `database.snapshot()`. It writes nothing."""

    def __init__(self, database: Database, config: Config, now_ms: int) -> None:
        [head] = database.select(HEADS, "WHERE role = ?", [ROLE])
        self._database = database
        self.now_ms = max(now_ms, head.time_ms)
        self.epoch = Epoch(head.epoch_id, head.epoch_start)
        self.forgetful = bool(head.restored) or require_issuer(config.issuer).replaces_lost_ledger

    def ceilings(self, limit: int, **match: str | None) -> list[Exposure]:
        """The first `limit` in order of person, of those with the given ps, sub or resource."""
        condition, values = where(match)
        clause = f"WHERE {condition} ORDER BY ps, sub, resource LIMIT ?"
        found = self._database.select(CEILINGS, clause, [*values, limit])
        return [Position(self, ceiling).exposure() for ceiling in found]

    def unsettled(self, person: Person) -> list[Allocation]:
        return self._database.select(ALLOCATIONS, UNSETTLED, person)

    def draws(self, person: Person) -> list[Draw]:
        return [Draw.of(each, self.now_ms // 1000) for each in self.unsettled(person)]
