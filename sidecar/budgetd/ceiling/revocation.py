"""Revoking tokens. The wish is stored first, so that a crash cannot lose it."""

import copy

import msgspec

from budgetd.ceiling.book import Book
from budgetd.ceiling.grants import find
from budgetd.ceiling.position import Draw, Position
from budgetd.ceiling.records import (
    RECORDED,
    UNAVAILABLE,
    UNSUPPORTED,
    Allocation,
    Person,
    Revocation,
)
from budgetd.ceiling.settlement import backoff_ms
from budgetd.errors import invalid

CLAIM_MS = 15_000
"""How long other replicas leave an attempt to the one that began it."""


class Revoke(msgspec.Struct):
    """An allocation that comes back with a `due_ms` is the caller's to revoke at its resource."""

    allocation_id: str
    downstream: Revocation = ""

    def __call__(self, book: Book) -> list[Draw]:
        allocation = find(book, self.allocation_id)
        if self.downstream and allocation.iss == book.issuer:
            raise invalid("downstream is for an access server's token; we revoke our own")
        return [_revoke(book, allocation, self.downstream)]


class RevokeAll(msgspec.Struct):
    """As `Revoke`, for each of a person's tokens that has not expired."""

    ps: str
    sub: str
    resource: str = ""

    def __call__(self, book: Book) -> list[Draw]:
        resources = [self.resource] if self.resource else book.resources_of(self.ps, self.sub)
        return [
            _revoke(book, allocation, "")
            for resource in resources
            for allocation in book.unsettled(Person(self.ps, self.sub, resource))
            if allocation.exp * 1000 > book.now_ms
        ]


def _revoke(book: Book, allocation: Allocation, downstream: Revocation) -> Draw:
    if _may_work(book, allocation):
        if allocation.iss == book.issuer:
            allocation.revocation, allocation.due_ms = UNAVAILABLE, book.now_ms + CLAIM_MS
            book.allocations.put(allocation)
        else:  # A resource says 200 to any revoker, but heeds only the token's issuer.
            _conclude(book, allocation, downstream or allocation.revocation or UNSUPPORTED)
    return Draw.of(allocation, book.now_ms // 1000)


def _may_work(book: Book, allocation: Allocation) -> bool:
    return allocation.revocation != RECORDED and allocation.exp * 1000 > book.now_ms


def _conclude(book: Book, allocation: Allocation, outcome: Revocation) -> None:
    allocation.revocation, allocation.poll_url, allocation.due_ms = outcome, "", None
    book.allocations.put(allocation)
    if outcome == RECORDED:
        # Not the request's `created`: the resource may have recorded it well after that.
        allocation.revoked_at = book.now_ms // 1000
        position = Position.behind(book, allocation.person)
        position.expect(allocation)
        position.save(book)


class Attempt(msgspec.Struct):
    """What came of one call to a resource's revocation endpoint."""

    outcome: Revocation
    why: str = ""
    retry_after_s: int = 0
    poll_url: str = ""


class EndAttempt(msgspec.Struct):
    allocation_id: str
    attempt: Attempt

    def __call__(self, book: Book) -> Draw:
        allocation, attempt = find(book, self.allocation_id), self.attempt
        if allocation.revocation != RECORDED and allocation.settled_at is None:
            _conclude(book, allocation, attempt.outcome)
            if attempt.outcome == UNAVAILABLE:
                allocation.tries += 1
                allocation.poll_url = attempt.poll_url
                due_ms = book.now_ms + (
                    attempt.retry_after_s * 1000 or backoff_ms(allocation.tries)
                )
                allocation.due_ms = due_ms if due_ms < allocation.exp * 1000 else None
        return Draw.of(allocation, book.now_ms // 1000)


def claim_attempt(book: Book, allocation: Allocation) -> Allocation | None:
    """Takes on a revocation that is due, unless its token has expired meanwhile."""
    allocation.due_ms = book.now_ms + CLAIM_MS if _may_work(book, allocation) else None
    book.allocations.put(allocation)
    return None if allocation.due_ms is None else copy.copy(allocation)
