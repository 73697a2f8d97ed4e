"""Reading strangers' JSON into typed values."""

import json
from typing import Annotated, TypeVar

import msgspec

T = TypeVar("T")

MAX_NAME_LENGTH = 256

# These become database keys, so they are short, and hold no NUL (which PostgreSQL cannot store).
Name = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_NAME_LENGTH, pattern=r"^[^\0]*$")]
UnixTime = Annotated[int, msgspec.Meta(ge=0, le=2**40)]


def _refuse_repeats(members: list[tuple[str, object]]) -> None:
    """Parsers disagree on which of two amounts wins, so neither does."""
    if len(dict(members)) != len(members):
        raise ValueError("a JSON object has the same member twice")


_REPEAT_FINDER = json.JSONDecoder(object_pairs_hook=_refuse_repeats)


def decode_json(data: bytes, shape: type[T]) -> T:
    """Raises ValueError, whatever is wrong with `data`."""
    try:
        value = msgspec.json.decode(data, type=shape)
        _REPEAT_FINDER.decode(data.decode())
        return value
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from None


def is_name(text: str) -> bool:
    """The same test as `Name`, for text that did not come as JSON."""
    return 0 < len(text) <= MAX_NAME_LENGTH and "\0" not in text
