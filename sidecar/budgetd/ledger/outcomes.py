"""What commands answer. These are copies: the ledger's own records go on changing."""

import enum

import msgspec

from budgetd.aauth.tokens import Token
from budgetd.ledger.records import Grant

Holder = Token | Grant
"""Whose call it is. Of a grant, only the claims may be read outside the ledger."""


class Cause(enum.Enum):
    REVOKED = enum.auto()
    EXPIRED = enum.auto()
    BEFORE_EPOCH = enum.auto()
    PERSON_TOKEN = enum.auto()
    REUSED_JTI = enum.auto()
    NO_BUDGET = enum.auto()
    DENOMINATION = enum.auto()
    ACCOUNT = enum.auto()
    SCOPE = enum.auto()
    ABOVE_MAX = enum.auto()
    EXHAUSTED = enum.auto()
    INSUFFICIENT = enum.auto()


class Denied(msgspec.Struct, gc=False):
    cause: Cause
    holder: Holder
    remaining: int | None = None
    """None if the token has no budget here."""
    spent: int | None = None
    required: int = 0
    """The least that would have served the request."""
    wanted: int = 0
    """The most that the request could have used."""
    scopes: tuple[str, ...] = ()


class Held(msgspec.Struct, gc=False):
    holder: Holder
    reserved: int
    remaining: int
    lease_ms: int


class Settled(msgspec.Struct, gc=False):
    cost: int
    remaining: int
    overrun: int


class Balance(msgspec.Struct, gc=False):
    holder: Holder
    granted: int
    spent: int
    held: int
    revoked: bool

    @classmethod
    def of(cls, grant: Grant, holder: Holder) -> "Balance":
        return cls(holder, grant.granted, grant.spent, grant.held, grant.revoked_ms is not None)

    @property
    def remaining(self) -> int:
        return self.granted - self.spent - self.held
