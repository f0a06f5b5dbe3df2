"""Groups of citations by publication type or label. A citation can be in several.

A group is a (kind, value) pair. Its kind is PUBLICATION_TYPE or the name of a label.
"""

from collections.abc import Iterable, Mapping
from hashlib import blake2b

import msgspec

from metrics.scoring.names import GROUPINGS, NO_GROUP_NAME

PUBLICATION_TYPE = "publication_type"
# These values of `by` take precedence over a label of the same name.
BUILT_IN_KINDS = (*GROUPINGS, PUBLICATION_TYPE, "frequency", "heading")


def encode_groups(publication_types: Iterable[str], labels: Mapping[str, str]) -> str:
    """Return the value of `ComparedCitation.groups`."""
    groups = [(PUBLICATION_TYPE, name) for name in sorted({*publication_types} or {NO_GROUP_NAME})]
    groups += sorted(label for label in labels.items() if label[0] not in BUILT_IN_KINDS)
    return msgspec.json.encode(groups).decode()


def decode_groups(text: str | None) -> list[tuple[str, str]]:
    return msgspec.json.decode(text or "[]", type=list[tuple[str, str]])


def format_group_token(kind: str, value: str) -> str:
    """Return the substring of `ComparedCitation.groups` that marks a member of the group."""
    return msgspec.json.encode((kind, value)).decode()


def format_batch_token(field: str, batch: int) -> str:
    """Return the token in `inverted_index` of the citations whose `field` is `batch`."""
    return f"{field}/{batch}"


def format_kind(kind: str) -> str:
    return GROUPINGS.get(kind) or ("Publication type" if kind == PUBLICATION_TYPE else kind)


def format_file_kind(kind: str) -> str:
    """Return `kind` for a download's file name, in which a label's name may not be valid."""
    return kind if kind in BUILT_IN_KINDS else "label"


def hash_text(text: str) -> str:
    """Return a kind's `Rollup.by`, or a value's `Rollup.key`. Both can be too long to index."""
    return blake2b(text.encode(), digest_size=8).hexdigest()
