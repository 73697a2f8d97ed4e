"""Saying no to an agent or a server, in the drafts' terms."""

import msgspec

from budgetd.aauth.http import HttpResponse

PERSON_TOKEN_REQUIRED = {"aauth-requirement": "requirement=person-token"}


class Refusal(Exception):
    """An HTTP problem response, raised from wherever its cause is found."""

    def __init__(
        self, status: int, error: str, detail: str, headers: dict[str, str] | None = None
    ) -> None:
        super().__init__(detail)
        self.status = status
        self.error = error
        self.detail = detail
        self.headers = headers or {}

    def response(self) -> HttpResponse:
        problem = {"error": self.error, "detail": self.detail, "status": self.status}
        if "signature-error" in self.headers:
            problem["type"] = f"urn:ietf:params:sig-error:{self.error}"
        headers = {"content-type": "application/problem+json", "cache-control": "no-store"}
        return HttpResponse(self.status, headers | self.headers, msgspec.json.encode(problem))


def signature_error(
    error: str, detail: str, headers: dict[str, str] | None = None, members: str = ""
) -> Refusal:
    """A failure to authenticate. It is always 401, and names its code in Signature-Error."""
    field = {"signature-error": f"error={error}{members}"}
    return Refusal(401, error, detail, field | (headers or {}))


def quoted(value: object) -> str:
    """A stranger's value, made short and printable for a `detail`."""
    text = ascii(value)
    return text if len(text) <= 100 else text[:97] + "..."
