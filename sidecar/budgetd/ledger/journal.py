"""The only ways in which a token's figures change."""

from budgetd.aauth.periods import DAY_S
from budgetd.ledger.book import Book
from budgetd.ledger.records import Entry, EntryKind, Grant, Hold


class BrokenInvariant(Exception):
    """A bug would have passed a cap. The whole transaction is dropped."""


def require_within_cap(grant: Grant) -> None:
    if grant.held < 0 or grant.spent < 0 or grant.spent + grant.held > grant.granted:
        raise BrokenInvariant(f"spent {grant.spent}, held {grant.held}, granted {grant.granted}")


def move(book: Book, grant: Grant, held: int, spent: int = 0) -> None:
    grant.held += held
    grant.spent += spent
    require_within_cap(grant)
    book.grants.put(grant)


def spend_day(grant: Grant, started_ms: int) -> int:
    """An issuer whose clock is ahead charges a token to its own day, and so must we."""
    return max(started_ms // 1000, grant.iat) // DAY_S


def charge(
    book: Book, grant: Grant, hold: Hold, kind: EntryKind, amount: int, freed: int, note: str
) -> None:
    """Frees `freed` of what is held and spends `amount`, in the balance, counters and journal."""
    move(book, grant, -freed, amount)
    day = spend_day(grant, hold.started_ms)
    book.count(grant, day, amount)
    entry = Entry(
        0,
        book.now_ms,
        day,
        kind,
        amount,
        hold.overrun,
        grant.iss,
        grant.jti,
        grant.last_entry,
        hold.id,
        hold.reference,
        hold.trace,
        note,
    )
    book.append(entry)
    grant.last_entry = entry.seq


def record(book: Book, kind: EntryKind, note: str, iss: str = "", jti: str = "") -> None:
    """Journals an act that moves no money."""
    entry = Entry(0, book.now_ms, book.now_ms // 1000 // DAY_S, kind, iss=iss, jti=jti, note=note)
    book.append(entry)
    if grant := book.grants.get((iss, jti)):
        entry.previous, grant.last_entry = grant.last_entry, entry.seq
        book.grants.put(grant)
