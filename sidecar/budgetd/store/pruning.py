"""Deletes working state that no rule can need again, a little at a time."""

from budgetd.ledger.admission import REVOCATION_MEMORY_MS
from budgetd.store.meter_book import MeterBook

STEP = 200


def prune(book: MeterBook) -> bool:
    """One small step. Returns whether there is more to do."""
    book.flush()
    holds = book.database.execute(
        "DELETE FROM holds WHERE id IN (SELECT id FROM holds WHERE "
        f"state IN ('committed', 'released', 'presumed', 'refused') AND due_ms <= ? LIMIT {STEP})",
        [book.now_ms],
    )
    revocations = book.database.execute(
        "DELETE FROM revocations WHERE (iss, jti) IN "
        f"(SELECT iss, jti FROM revocations WHERE at_ms <= ? LIMIT {STEP})",
        [book.now_ms - REVOCATION_MEMORY_MS],
    )
    return STEP in (holds, revocations)
