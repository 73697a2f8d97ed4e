"""What the rules need from a store, within one transaction."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from budgetd.aauth.bodies import Epoch
from budgetd.ledger.records import (
    Binding,
    Counter,
    CounterKind,
    Entry,
    Grant,
    Hold,
    Revocation,
    Terms,
    TokenKey,
)
from budgetd.records import Records


class Book(Protocol):
    terms: Terms
    owner: int
    now_ms: int
    """Ledger time. It is the same for a whole batch, and never runs backwards."""

    @property
    def epoch(self) -> Epoch: ...

    @property
    def grants(self) -> Records[TokenKey, Grant]: ...

    @property
    def holds(self) -> Records[str, Hold]: ...

    @property
    def revocations(self) -> Records[TokenKey, Revocation]: ...

    @property
    def bindings(self) -> Records[tuple[str, str, str], Binding]: ...

    def append(self, entry: Entry) -> None:
        """Gives the entry its `seq`, and adds it to the journal."""

    def count(self, grant: Grant, day: int, amount: int) -> None:
        """Adds to each of the grant's counters."""

    def counters(self, kind: CounterKind, names: Sequence[str]) -> Iterable[Counter]: ...

    def oldest_open_holds(self) -> Iterable[tuple[Grant, int]]:
        """Each grant that has open holds, with the start of its oldest."""

    def stamp(self) -> None:
        """Stores `now_ms` even if nothing else changed."""
