"""What the issuer stores. Times are Unix seconds in ledger time, unless they end in `_ms`."""

import enum
from typing import Final, Literal, NamedTuple

import msgspec

STANDING: Final = "all_time"
"""A period is named after the usage counter that measures it."""

DEFAULT_WINDOW_S = 60

RECORDED: Final = "recorded"
UNSUPPORTED: Final = "unsupported"
UNAVAILABLE: Final = "unavailable"
Revocation = Literal["", "recorded", "unsupported", "unavailable"]


class Person(NamedTuple):
    """Someone at one resource. Only an access server has a `ps`."""

    ps: str
    sub: str
    resource: str


class State(enum.Enum):
    LIVE = enum.auto()
    EXPIRED = enum.auto()
    REVOKED = enum.auto()
    REVOCATION_UNSUPPORTED = enum.auto()
    REVOCATION_UNAVAILABLE = enum.auto()
    SETTLED = enum.auto()


class Tally(msgspec.Struct, gc=False):
    """A person's figures for one period."""

    start: int
    exposure: int = 0
    counter: int = 0
    """The resource's figure, in its present epoch."""
    carried: int = 0
    """The most that was spent in its earlier epochs."""
    carried_before: int = 0
    """Allocations made before this are in `carried`, and reserve nothing more."""
    known: bool = False
    """Whether `exposure` covers every token there has been. Nothing is granted until it does."""

    @property
    def metered(self) -> int:
        return self.carried + self.counter


class Ceiling(msgspec.Struct, gc=False):
    ps: str
    sub: str
    resource: str
    amount: int
    unit: str
    decimals: int
    period: str
    tallies: str = "{}"
    """JSON: a `Tally` for every period, so that a change of `period` forgets nothing."""
    own_epoch: str = ""
    """Our epoch when the tallies were written."""
    unsettled: int = 0
    readings: int = 0
    """How many were applied."""
    as_of: int | None = None
    resource_epoch: str = ""
    """Empty for a resource that has none."""
    window_s: int = DEFAULT_WINDOW_S
    """The resource's signature window, which bounds the skew between its clock and ours."""
    reading_error: str = ""
    tries: int = 0
    """Readings in a row that failed, or that left an ended allocation unsettled."""
    tried_ms: int = 0
    due_ms: int | None = None
    """When to take a reading unasked."""

    @property
    def person(self) -> Person:
        return Person(self.ps, self.sub, self.resource)


class Allocation(msgspec.Struct, gc=False):
    id: str
    ps: str
    sub: str
    resource: str
    fingerprint: int
    """Of the Allocate, to tell a retry from a reused id."""
    created: int
    unit: str
    decimals: int
    first_amount: int
    first_exp: int
    amount: int
    exp: int
    iss: str
    """Empty while we wait for an access server's token."""
    jti: str
    bound: int = 0
    consumed: int | None = None
    consumed_at: int = 0
    revocation: Revocation = ""
    revoked_at: int = 0
    """When we learned that the revocation was recorded."""
    poll_url: str = ""
    """Where the answer to a deferred revocation will be."""
    tries: int = 0
    due_ms: int | None = None
    """When to try the revocation again."""
    settled_at: int | None = None

    @property
    def person(self) -> Person:
        return Person(self.ps, self.sub, self.resource)

    def end(self, window_s: int) -> int:
        """The first second, by the resource's clock, in which it surely refuses the token."""
        if self.revocation == RECORDED:
            return min(self.exp, self.revoked_at + window_s + 1)
        return self.exp

    def state(self, now: int) -> State:
        if self.settled_at is not None:
            return State.SETTLED
        if self.revocation == RECORDED:
            return State.REVOKED
        if self.exp <= now:
            return State.EXPIRED
        if self.revocation == UNSUPPORTED:
            return State.REVOCATION_UNSUPPORTED
        return State.REVOCATION_UNAVAILABLE if self.revocation else State.LIVE


class Evidence(msgspec.Struct, gc=False):
    """A signed reading, kept so that it can be checked against a bill."""

    seq: int
    at_ms: int
    ps: str
    sub: str
    resource: str
    proof: str
