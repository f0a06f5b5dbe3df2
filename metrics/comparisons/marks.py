"""Search tokens for a citation's headings and swaps, stored as text: "|-D001249|+D001250|"."""

import re

PREFIXES = RETAINED, DELETED, ADDED = "=", "-", "+"
_SEPARATOR = re.compile(r"\|(?=[-=+])")


def format_marks(prefix: str, keys: list[str]) -> str:
    """Return a token for each of `keys`. The caller ends the whole text with "|"."""
    return f"|{prefix}" + f"|{prefix}".join(keys) if keys else ""


def list_marks(prefix: str, keys: list[str]) -> list[str]:
    """Return the tokens that `format_marks` joins."""
    return [f"|{prefix}{key}" for key in keys]


def format_swap_mark(deleted: str, added: str) -> str:
    return f"|>{deleted}>{added}"


def split_heading_marks(text: str) -> list[str]:
    """Return the tokens of `text` other than swaps. A key can contain "|", as an LLM's can."""
    return _SEPARATOR.split(text[:-1].partition("|>")[0])[1:]
