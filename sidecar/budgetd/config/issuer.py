"""The [issuer] section."""

from pathlib import Path

from budgetd.config.values import Peer, Section, identifier


class IssuerSection(Section, kw_only=True):
    id: str
    key_file: Path
    kid: str
    resources: list[Peer]

    def __post_init__(self) -> None:
        self.id = identifier("id", self.id)
