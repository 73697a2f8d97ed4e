"""Whether a verified token may be used, and for how much."""

import msgspec

from budgetd.aauth.periods import DAY_S
from budgetd.aauth.tokens import Token, split_scope
from budgetd.errors import CallError, Reason
from budgetd.ledger import journal
from budgetd.ledger.book import Book
from budgetd.ledger.outcomes import Balance, Cause, Denied, Holder
from budgetd.ledger.records import Binding, Grant, Revocation, Terms

REVOCATION_MEMORY_MS = DAY_S * 1000
"""Far longer than any token lives, so the `exp` that a revoker states need not be believed."""


def ending(book: Book, holder: Holder, grant: Grant | None) -> Cause | None:
    """Why a token has ended, if it has. A revocation is named even after the expiry."""
    if grant is None:
        revoked = book.revocations.get((holder.iss, holder.jti)) is not None
        iat, exp = holder.iat, holder.exp
    else:
        revoked = grant.revoked_ms is not None
        iat, exp = min(holder.iat, grant.iat), min(holder.exp, grant.exp)
    if revoked:
        return Cause.REVOKED
    if exp * 1000 <= book.now_ms:
        book.stamp()  # Or a restart with the clock set back would revive it.
        return Cause.EXPIRED
    if isinstance(holder, Token):
        if not holder.is_auth:
            return None
        iat = min(iat, holder.iat - holder.lead_s)
    return Cause.BEFORE_EPOCH if iat < book.epoch.start else None


def allowance(terms: Terms, token: Token) -> int | None:
    """What the token lets its holder spend here. Another denomination is never converted."""
    budget = token.budget
    if budget is None:
        return terms.default_budget if token.is_auth else None
    if budget.unit != terms.unit or budget.decimals != terms.decimals:
        return None
    return min(budget.amount, terms.max)


def is_bound(book: Book, holder: Holder, account: str) -> bool:
    binding = book.bindings.get((holder.ps, holder.sub, account))
    return binding is not None and bool(binding.bound)


def admit(book: Book, token: Token, scopes: tuple[str, ...]) -> tuple[Grant, int] | Denied:
    """The token's grant, opened at first sight, and how much of it this token may still use."""
    grant = book.grants.get((token.iss, token.jti)) if token.is_auth else None
    amount = allowance(book.terms, token)
    if cause := ending(book, token, grant):
        return Denied(cause, token, None if amount is None else 0)
    if not token.is_auth:
        return Denied(Cause.PERSON_TOKEN, token)
    if amount is None:
        return Denied(Cause.NO_BUDGET if token.budget is None else Cause.DENOMINATION, token)
    if grant is None:
        grant = _open_grant(book, token, amount)
    elif _payer(grant) != _payer(token):
        return Denied(Cause.REUSED_JTI, token)

    # A second token with the same (iss, jti) shares the grant, and can only see less of it.
    free = max(0, min(amount, grant.granted) - grant.spent - grant.held)
    if token.account and not is_bound(book, token, token.account):
        return Denied(Cause.ACCOUNT, token, free, grant.spent)
    granted_scopes = split_scope(token.scope)
    for scope in scopes:
        if scope not in granted_scopes:
            return Denied(Cause.SCOPE, token, free, grant.spent)
    return grant, free


def _payer(holder: Holder) -> tuple[str, ...]:
    return holder.ps, holder.sub, holder.account, holder.tenant, holder.mission


def _open_grant(book: Book, token: Token, amount: int) -> Grant:
    grant = Grant(
        token.iss,
        token.jti,
        token.ps,
        token.sub,
        token.jkt,
        token.scope,
        token.account,
        token.tenant,
        token.mission,
        token.iat,
        token.exp,
        amount,
    )
    book.grants.put(grant)
    book.count(grant, journal.spend_day(grant, book.now_ms), 0)  # A known key reads 0, not absent.
    return grant


class Verify(msgspec.Struct):
    token: Token
    scopes: tuple[str, ...]

    def __call__(self, book: Book) -> Balance | Denied:
        admitted = admit(book, self.token, self.scopes)
        if isinstance(admitted, Denied):
            admitted.scopes = self.scopes
            return admitted
        return Balance.of(admitted[0], self.token)


class Authorize(msgspec.Struct):
    """Whether a person token may be given a resource token for `account`."""

    token: Token
    account: str

    def __call__(self, book: Book) -> Cause | None:
        if cause := ending(book, self.token, None):
            return cause
        if self.account and not is_bound(book, self.token, self.account):
            return Cause.ACCOUNT
        return None


class Revoke(msgspec.Struct):
    """Ends a token, seen or not. Its open holds still settle."""

    iss: str
    jti: str
    note: str = "by its issuer"

    def __call__(self, book: Book) -> None:
        key = self.iss, self.jti
        grant = book.grants.get(key)
        if book.revocations.get(key) or (grant and grant.revoked_ms is not None):
            return
        book.revocations.put(Revocation(self.iss, self.jti, book.now_ms))
        if grant:
            grant.revoked_ms = book.now_ms
            book.grants.put(grant)
        journal.record(book, "revocation", self.note, self.iss, self.jti)


class Bind(msgspec.Struct):
    """Binds an account to a person, or unbinds it."""

    ps: str
    sub: str
    account: str
    bound: bool
    by: str = "backend"

    def __call__(self, book: Book) -> None:
        known = book.bindings.get((self.ps, self.sub, self.account))
        if bool(known and known.bound) == self.bound:
            return
        book.bindings.put(Binding(self.ps, self.sub, self.account, int(self.bound)))
        note = {"ps": self.ps, "sub": self.sub, "account": self.account, "by": self.by}
        journal.record(book, "bind" if self.bound else "unbind", msgspec.json.encode(note).decode())


class QueryToken(msgspec.Struct):
    iss: str
    jti: str

    def __call__(self, book: Book) -> Balance:
        grant = book.grants.get((self.iss, self.jti))
        if grant is None:
            raise CallError(Reason.TOKEN_NOT_FOUND, "no request has presented this token")
        return Balance.of(grant, grant)
