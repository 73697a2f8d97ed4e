"""Showing text that came from a stranger."""


def safe(text: str) -> str:
    """Spells out whatever could move a terminal's cursor, hide text or reverse it."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
