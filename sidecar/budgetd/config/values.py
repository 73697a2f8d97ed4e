"""Kinds of value that several sections share."""

import re
from urllib.parse import urlsplit

import msgspec

from budgetd.aauth.identifiers import is_host, is_identifier
from budgetd.aauth.signature_base import normal_authority

_AUTHORITY = re.compile(r"(?:[a-z0-9_.-]+|\[[0-9a-f:.]+\])(?::[0-9]{1,5})?")


class Section(msgspec.Struct, kw_only=True):
    """A table of the file. `__post_init__` tidies values, and raises `BadValue` for the rest."""


class BadValue(ValueError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}")


def identifier(key: str, text: str) -> str:
    """Capitals and a trailing slash can mean only one thing, so they are put right."""
    tidy = text.lower().rstrip("/")
    if not is_identifier(tidy):
        raise BadValue(
            key,
            f"{text!r} is not a server identifier; write https:// and a host name, with no port "
            'or path, like "https://api.example.com"',
        )
    return tidy


def host(key: str, text: str) -> str:
    if not is_host(text.lower()):
        raise BadValue(key, f'{text!r} is not a host name like "keys.example.com"')
    return text.lower()


def authority(key: str, text: str) -> str:
    """A Host header's value, as a signature covers it."""
    tidy = normal_authority(text)
    if not _AUTHORITY.fullmatch(tidy):
        raise BadValue(key, f'{text!r} is not a host like "api.example.com" or "localhost:8080"')
    return tidy


def base_url(key: str, text: str) -> str:
    """An http or https URL with no credentials or query, less any trailing slash."""
    try:
        url = urlsplit(text)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
        if usable and not (url.query or url.fragment or "@" in url.netloc):
            return url.geturl().rstrip("/")
    except ValueError:
        pass
    raise BadValue(key, 'write a URL like "http://127.0.0.1:9001", with no password or query')


def split_address(text: str) -> tuple[str, int]:
    """Raises ValueError unless `text` is `host:port`."""
    name, _, port = text.rpartition(":")
    if not name or "/" in name or not port.isdecimal() or int(port) > 65535:
        raise ValueError(f'{text!r} is not an address like "127.0.0.1:7400"')
    return name.removeprefix("[").removesuffix("]"), int(port)


class Peer(Section, kw_only=True):
    """Another AAuth server that we call."""

    issuer: str
    connect_to: str | None = None
    other_hosts: list[str] = []
    """Hosts besides its own that its metadata may point to."""

    def __post_init__(self) -> None:
        self.issuer = identifier("issuer", self.issuer)
        self.other_hosts = [host("other_hosts", name) for name in self.other_hosts]
        if self.connect_to is not None:
            self.connect_to = base_url("connect_to", self.connect_to)
