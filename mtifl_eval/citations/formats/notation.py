"""Parses and formats heading notation, and merges repeated headings into one term set.

There are three notations:

    Asthma/*drug therapy/genetics     MEDLINE text
    Asthma/drug therapy*              PubMed's pages, one line per subheading
    *Asthma/dt [Drug Therapy]         Ovid, one line per subheading
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from mtifl_eval.citations.formats.fields import (
    InvalidRecordError,
    normalize_whitespace,
    quote_value,
)
from mtifl_eval.citations.formats.records import Concept, Heading, Subheading, Terms
from mtifl_eval.mesh.resolution import normalize_subheading_name
from mtifl_eval.mesh.vocabulary import DESCRIPTOR_ID

# Seven digits after a C are a UMLS concept, not a MeSH record.
SCR_ID = re.compile(r"C[0-9]{6}(?:[0-9]{3})?")

_OVID = re.compile(r"([^/]+)/ ?([a-z]{2}(?:, ?[a-z]{2})*) \[([^\]]*)\]")
_REGISTRY_LINE = re.compile(r"(?:0|EC [0-9][0-9.n-]*|[0-9]+-[0-9]{2}-[0-9]|[0-9A-Z]{10}) ?\((.*)\)")


@lru_cache(maxsize=65536)
def parse_heading(text: str) -> Heading:
    """Parse a heading name or descriptor id, with its subheadings and stars, in any notation."""
    if len(text) > 2000:
        raise InvalidRecordError(f"{quote_value(text)} is too long to be a heading")
    text = normalize_whitespace(text)
    if ovid := _OVID.fullmatch(text):
        # In Ovid, a star at the start of a line applies to that line's subheadings.
        star = "*" if text.startswith("*") else ""
        descriptor, parts = ovid[1].lstrip("*"), [star + part for part in ovid[3].split(",")]
    else:
        descriptor, *parts = text.split("/")
    name = descriptor.strip("* ")
    if not name:
        raise InvalidRecordError(f"{quote_value(text)} names no heading")
    subheadings = merge_subheadings(
        [
            Subheading(normalize_subheading_name(part), "*" in part)
            for part in parts
            if part.strip("* ")
        ]
    )
    if DESCRIPTOR_ID.fullmatch(name):
        return Heading(name, "", "*" in descriptor, subheadings)
    return Heading("", name, "*" in descriptor, subheadings)


def format_heading(heading: Heading) -> str:
    """Return `heading` in MEDLINE notation: `Asthma/*drug therapy/genetics`."""
    parts = ["*" * heading.starred + (heading.name or heading.id)]
    parts += ["*" * subheading.major + subheading.name for subheading in heading.subheadings]
    return "/".join(parts)


def merge_subheadings(subheadings: Sequence[Subheading]) -> tuple[Subheading, ...]:
    if len(subheadings) < 2:
        return tuple(subheadings)
    merged: dict[str, Subheading] = {}
    for subheading in subheadings:
        if subheading.major or subheading.name not in merged:
            merged[subheading.name] = subheading
    return tuple(merged.values())


def merge_headings(headings: Sequence[Heading]) -> tuple[Heading, ...]:
    """Deduplicate `headings` by name or id, combining duplicates with `join_headings`."""
    if len({heading.name.lower() or heading.id for heading in headings}) == len(headings):
        return tuple(headings)
    merged: dict[str, list[Heading]] = {}
    for heading in headings:
        merged.setdefault(heading.name.lower() or heading.id, []).append(heading)
    return tuple(join_headings(duplicates) for duplicates in merged.values())


def join_headings(duplicates: Sequence[Heading]) -> Heading:
    """Return one heading with all subheadings and stars of `duplicates`, and the highest score."""
    if len(duplicates) == 1:
        return duplicates[0]
    return Heading(
        max(heading.id for heading in duplicates),
        next((heading.name for heading in duplicates if heading.name), ""),
        any(heading.starred for heading in duplicates),
        merge_subheadings([part for heading in duplicates for part in heading.subheadings]),
        max((heading.score for heading in duplicates if heading.score is not None), default=None),
    )


def parse_registry_lines(lines: Iterable[str]) -> tuple[list[Concept], list[Concept]]:
    """Split RN values into substances, written "0 (Name)", and other SCRs, written "Name"."""
    substances, others = [], []
    for line in map(normalize_whitespace, lines):
        if substance := _REGISTRY_LINE.fullmatch(line):
            substances.append(Concept("", substance[1].strip()))
        elif line not in ("", "0"):
            others.append(Concept(line, "") if SCR_ID.fullmatch(line) else Concept("", line))
    return substances, others


def build_terms(
    headings: Sequence[Heading], substances: Sequence[Concept] = (), scrs: Sequence[Concept] = ()
) -> Terms | None:
    """Return a citation's terms, or None (not yet indexed) if `headings` is empty."""
    if not headings:
        return None
    if not substances and not scrs:
        return Terms(merge_headings(headings))
    # Chemical descriptors are listed among the substances too, so a substance without an id
    # counts as an SCR only if it is not also a heading.
    has_ids = all(substance.id for substance in substances)
    names = () if has_ids else {heading.name.lower() for heading in headings}
    chemicals = [
        substance
        for substance in substances
        if (substance.id[0] == "C" if substance.id else substance.name.lower() not in names)
    ]
    return Terms(
        merge_headings(headings),
        tuple(dict.fromkeys([*chemicals, *scrs])),
        tuple(dict.fromkeys(substances)),
    )
