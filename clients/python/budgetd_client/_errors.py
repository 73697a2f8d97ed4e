"""What the client raises and logs."""

import logging

from grpc import StatusCode

from .v1.http_pb2 import HttpResponse

log = logging.getLogger("budgetd_client")


class BudgetError(Exception):
    """A call failed. Branch on `reason`, such as "HOLD_CONFLICT", or on `code`.

    `reason` is empty if the sidecar gave none.
    """

    def __init__(self, message: str, code: StatusCode, reason: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason


class Unavailable(BudgetError):
    """The sidecar could not be reached, or could not serve the call in time."""


class Refused(Exception):
    """The agent must not be served. Relay `response` to it as it is."""

    def __init__(self, response: HttpResponse) -> None:
        super().__init__(f"the request was refused with status {response.status}")
        self.response = response


class InvalidRequest(ValueError):
    """Raise it from a price function to answer 400 and show the agent this message."""


_TEMPORARY = (StatusCode.UNAVAILABLE, StatusCode.RESOURCE_EXHAUSTED, StatusCode.DEADLINE_EXCEEDED)


def error_for(message: str, code: StatusCode, reason: str = "") -> BudgetError:
    return (Unavailable if code in _TEMPORARY else BudgetError)(message, code, reason)


def closed_error() -> Unavailable:
    return Unavailable("the budgetd client is closed", StatusCode.UNAVAILABLE)
