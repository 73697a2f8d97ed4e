"""The operator's changes, as ledger commands. Each says so when it would change nothing."""

import copy

import msgspec

from budgetd.errors import CallError, Reason, invalid
from budgetd.ledger.admission import Bind, Revoke
from budgetd.ledger.book import Book
from budgetd.ledger.holds import granted_hold
from budgetd.ledger.records import OPEN, PRESUMED, Hold
from budgetd.ledger.settlement import Commit, Release
from budgetd.money import format_money


class SettleHold(msgspec.Struct):
    hold_id: str
    cost: int | None
    """None to release it."""
    above_hold: bool
    note: str

    def __call__(self, book: Book) -> Hold:
        hold = granted_hold(book, self.hold_id)

        def money(amount: int) -> str:
            return format_money(amount, book.terms.unit, book.terms.decimals)

        if hold.state not in (OPEN, PRESUMED):
            raise CallError(
                Reason.HOLD_SETTLED,
                f"this hold was already {hold.state}, and {money(hold.charged)} was charged",
            )
        if self.cost is None:
            Release(self.hold_id, self.note)(book)
        elif self.cost > hold.reserved and not self.above_hold:
            # A slipped decimal point would spend the whole token, and a charge is final.
            raise invalid(
                f"{money(self.cost)} is above the {money(hold.reserved)} held; "
                "if that is right, add --above-hold"
            )
        else:
            Commit(self.hold_id, self.cost, self.note)(book)
        return copy.copy(hold)


class RevokeToken(msgspec.Struct):
    iss: str
    jti: str
    note: str

    def __call__(self, book: Book) -> bool:
        """Whether it was not revoked before."""
        key = self.iss, self.jti
        grant = book.grants.get(key)
        known = book.revocations.get(key) or (grant and grant.revoked_ms is not None)
        Revoke(self.iss, self.jti, self.note)(book)
        return not known


class BindAccount(msgspec.Struct):
    ps: str
    sub: str
    account: str
    bound: bool
    note: str

    def __call__(self, book: Book) -> bool:
        """Whether that changed anything."""
        known = book.bindings.get((self.ps, self.sub, self.account))
        changes = bool(known and known.bound) != self.bound
        Bind(self.ps, self.sub, self.account, self.bound, self.note)(book)
        return changes
