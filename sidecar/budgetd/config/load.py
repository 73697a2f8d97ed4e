"""Reads the configuration from TOML and the environment, and words what is wrong with it."""

import difflib
import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from budgetd.config.schema import Config
from budgetd.errors import SetupError

DEFAULT_FILE = Path("budgetd.toml")
ENV_PREFIX = "BUDGETD_"


def load_config(file: Path | None, environment: Mapping[str, str]) -> Config:
    """With no file named, reads budgetd.toml if it is there. The environment wins over it."""
    if file is None and DEFAULT_FILE.exists():
        file = DEFAULT_FILE
    raw = {} if file is None else _read(file)
    try:
        _apply_environment(raw, environment)
        if file is None and not raw.keys() & {"resource", "issuer"}:
            raise SetupError(f"there is no {DEFAULT_FILE} here; run budgetd init, or pass --config")
        return parse_config(raw, Path.cwd() if file is None else file.absolute().parent)
    except ValueError as error:
        raise SetupError(f"{file or 'the environment'}: {error}") from None


def parse_config(raw: dict[str, Any], folder: Path) -> Config:
    """Paths are taken relative to `folder`. Raises ValueError, naming the key."""

    def decode(kind: type, value: object) -> Path:
        if kind is not Path or not isinstance(value, str) or not value:
            raise TypeError("write a path, in quotes")
        return folder / Path(value).expanduser()

    tidy = _tidy({"data_dir": "data"} | raw, inspect.type_info(Config), "")
    try:
        config = msgspec.convert(tidy, Config, dec_hook=decode)
    except msgspec.ValidationError as error:
        raise ValueError(_reword(str(error))) from None
    if socket := config.listen.grpc_socket:
        config.listen.grpc = f"unix:{folder / socket}"
    return config


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise SetupError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SetupError(f"{file} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SetupError(f"{file} is not valid TOML: {error}") from None


def _choices(kind: inspect.Type) -> tuple[inspect.Type, ...]:
    return kind.types if isinstance(kind, inspect.UnionType) else (kind,)


def _fields(kind: inspect.Type) -> dict[str, inspect.Type]:
    """Empty unless `kind` is a section."""
    sections = [each for each in _choices(kind) if isinstance(each, inspect.StructType)]
    return {field.encode_name: field.type for each in sections for field in each.fields}


def _nearest(name: str, known: Iterable[str]) -> str:
    return difflib.get_close_matches(name, list(known), n=1, cutoff=0)[0]


def _tidy(value: Any, kind: inspect.Type, path: str) -> Any:
    """Strips stray spaces from text, and refuses unknown keys."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, dict) and (fields := _fields(kind)):
        prefix = path and f"{path}."
        for name in value:
            if name not in fields:
                raise ValueError(f"{prefix}{name}: unknown key; {_advice(name, fields, prefix)}")
        return {name: _tidy(item, fields[name], prefix + name) for name, item in value.items()}
    for each in _choices(kind):
        if isinstance(each, inspect.ListType) and isinstance(value, list):
            return [_tidy(item, each.item_type, f"{path}[{n}]") for n, item in enumerate(value)]
        if isinstance(each, inspect.ListType) and isinstance(value, dict):
            raise ValueError(f"{path}: this is a list; write [[{path}]], with double brackets")
        if isinstance(each, inspect.DictType) and isinstance(value, dict):
            return {
                key: _tidy(item, each.value_type, f"{path}.{key}") for key, item in value.items()
            }
        if isinstance(each, inspect.LiteralType) and value not in each.values:
            raise ValueError(f"{path}: write one of {', '.join(map(repr, each.values))}")
    return value


def _advice(name: str, fields: Iterable[str], prefix: str) -> str:
    nearest = _nearest(name.lower(), fields)
    if prefix and name in Config.__struct_fields__ and not _fields(_top_level()[name]):
        return "move it above the first [section]"
    return f"did you mean {prefix}{nearest}?"


def _top_level() -> dict[str, inspect.Type]:
    return _fields(inspect.type_info(Config))


def _reword(message: str) -> str:
    """Turns msgspec's "problem - at `$.section`" into "section.key: problem"."""
    problem, _, where = message.partition(" - at `$")
    path = where.strip(".`")
    if missing := re.fullmatch(r"Object missing required field `(.+)`", problem):
        problem = f"{missing[1]}: this key is required"
    if re.match(r"[\w.]+: ", problem):  # A BadValue, which names its own key.
        return f"{path}.{problem}" if path else problem
    if re.match(r"Expected `int[^`]*`, got", problem):
        problem = "write a whole number, without quotes (amounts count the smallest unit)"
    return f"{path}: {problem}"


def _apply_environment(raw: dict[str, Any], environment: Mapping[str, str]) -> None:
    """BUDGETD_DATA_DIR sets data_dir, and BUDGETD_LISTEN_GRPC sets listen.grpc.

    Names that start with no section's are left alone: clients and Kubernetes set some.
    """
    top = _top_level()
    for variable, text in sorted(environment.items()):
        if not variable.startswith(ENV_PREFIX) or not text.strip():
            continue
        name = variable.removeprefix(ENV_PREFIX).lower()
        section, _, key = name.partition("_")
        if name in top:
            raw[name] = _environment_value(variable, text, top[name])
        elif section in top:
            fields = _fields(top[section])
            if key not in fields:
                known = f"{section}_{_nearest(key, fields)}" if fields else section
                raise ValueError(f"{variable}: unknown; did you mean {ENV_PREFIX}{known.upper()}?")
            if isinstance(table := raw.setdefault(section, {}), dict):
                table[key] = _environment_value(variable, text, fields[key])


def _environment_value(variable: str, text: str, kind: inspect.Type) -> Any:
    textual = inspect.StrType | inspect.LiteralType | inspect.CustomType
    if any(isinstance(each, textual) for each in _choices(kind)):
        return text
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        try:
            return json.loads(text)
        except ValueError:
            raise ValueError(f"{variable}: write its value as in the file, or as JSON") from None
