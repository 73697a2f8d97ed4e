"""Closing a hold: by its cost, by its release, or by presuming the worst."""

from budgetd.errors import CallError, Reason
from budgetd.ledger import journal
from budgetd.ledger.book import Book
from budgetd.ledger.holds import (
    ID_MEMORY_MS,
    PRESUMED_MEMORY_MS,
    HoldCommand,
    grant_of,
    granted_hold,
)
from budgetd.ledger.outcomes import Settled
from budgetd.ledger.records import COMMITTED, OPEN, PRESUMED, REFUSED, RELEASED, Hold, HoldState


class Commit(HoldCommand, gc=False):
    cost: int | None
    """None if it could not be measured."""
    note: str = ""

    def __call__(self, book: Book) -> Settled:
        hold = granted_hold(book, self.hold_id)
        if hold.state == RELEASED:
            raise CallError(Reason.HOLD_SETTLED, "this hold was released, so it cannot be charged")
        if self.cost is None:
            if hold.state == OPEN:
                presume(book, hold, self.note or "cost unknown")
            if hold.state == PRESUMED and not hold.worked:
                hold.worked = 1
                book.holds.put(hold)
        elif hold.state != COMMITTED:
            _settle(book, hold, COMMITTED, self.cost, self.note)
        elif self.cost != (first := hold.charged + hold.overrun):
            raise CallError(Reason.HOLD_CONFLICT, f"this hold was already committed at {first}")
        return Settled(hold.charged, hold.remaining, hold.overrun)


class Release(HoldCommand, gc=False):
    note: str = ""
    """Set by an operator, whose release is journalled and forgives any presumed charge."""

    def __call__(self, book: Book) -> Settled | None:
        """None if the id never held anything."""
        hold = book.holds.get(self.hold_id)
        if hold is None:
            # Remembered, to block a Reserve that is still on its way.
            book.holds.put(Hold(self.hold_id, RELEASED, book.now_ms + ID_MEMORY_MS, book.now_ms))
            return None
        if hold.state == REFUSED or not hold.jti:
            return None
        # A backend's deferred Release must not undo its own Commit.
        if hold.state == OPEN or (hold.state == PRESUMED and (self.note or not hold.worked)):
            _settle(book, hold, RELEASED, 0, self.note)
        return Settled(hold.charged, hold.remaining, hold.overrun)


def _settle(book: Book, hold: Hold, state: HoldState, cost: int, note: str) -> None:
    grant = grant_of(book, hold)
    if hold.state == PRESUMED:
        # Readings may have passed this hold already, so its charge can only fall.
        charged = min(cost, hold.charged)
        hold.overrun = cost - charged
        journal.charge(book, grant, hold, "correction", charged - hold.charged, 0, note)
    else:
        charged = min(cost, hold.reserved + (grant.remaining if grant.revoked_ms is None else 0))
        hold.overrun = cost - charged
        if state == COMMITTED or note:
            journal.charge(book, grant, hold, "charge", charged, hold.reserved, note)
        else:
            journal.move(book, grant, -hold.reserved)
    hold.state, hold.due_ms = state, book.now_ms + ID_MEMORY_MS
    hold.charged, hold.remaining = charged, grant.remaining
    book.holds.put(hold)


def presume(book: Book, hold: Hold, why: str) -> None:
    """Charges an open hold in full. Silence must never free money."""
    grant = grant_of(book, hold)
    journal.charge(book, grant, hold, "presumed", hold.reserved, hold.reserved, why)
    hold.state, hold.due_ms = PRESUMED, book.now_ms + PRESUMED_MEMORY_MS
    hold.charged, hold.remaining = hold.reserved, grant.remaining
    book.holds.put(hold)


def lapse(book: Book, hold: Hold) -> None:
    if hold.state == OPEN and hold.due_ms <= book.now_ms:
        presume(book, hold, "lease ran out")


def give_grace(book: Book, hold: Hold) -> None:
    """After our own downtime, leaves the backend time to renew or settle."""
    if hold.state == OPEN and hold.due_ms < book.now_ms + book.terms.grace_ms:
        hold.due_ms = book.now_ms + book.terms.grace_ms
        book.holds.put(hold)
