"""The schema as a tree of keys, for those who must say which key was meant."""

import difflib
import functools
from collections.abc import Iterable

from msgspec import inspect

from budgetd.config.schema import Config


@functools.cache
def root() -> inspect.Type:
    return inspect.type_info(Config)


def choices(kind: inspect.Type) -> tuple[inspect.Type, ...]:
    return kind.types if isinstance(kind, inspect.UnionType) else (kind,)


def fields(kind: inspect.Type) -> dict[str, inspect.Type]:
    """Empty unless `kind` is a section."""
    sections = [each for each in choices(kind) if isinstance(each, inspect.StructType)]
    return {field.encode_name: field.type for each in sections for field in each.fields}


def nearest(name: str, known: Iterable[str], likeness: float = 0) -> str | None:
    return next(iter(difflib.get_close_matches(name, list(known), 1, likeness)), None)
