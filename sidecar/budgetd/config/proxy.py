"""The [proxy] section."""

from budgetd.config.values import Section, base_url


class ProxySection(Section, kw_only=True):
    upstream: str
    scope: str

    def __post_init__(self) -> None:
        self.upstream = base_url("upstream", self.upstream)
