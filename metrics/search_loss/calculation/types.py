"""The results of the analyses. They are stored as JSON."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

# The PMIDs behind each count, by a key from `build_set_key`.
CitationSets = dict[str, list[int]]
CAUSE_LABELS = {
    "missing": "Not suggested",
    "incomplete": "Suggested without the major topic or subheading",
    "excluded": "Suggested only, and excluded by NOT",
}


def build_set_key(name: str, qualifier: object = None) -> str:
    return name if qualifier is None else f"{name}:{qualifier}"


class Overlap(NamedTuple):
    """The citations that a query and its reference find."""

    both: int
    reference_only: int
    query_only: int

    @property
    def reference_count(self) -> int:
        return self.both + self.reference_only

    @property
    def query_count(self) -> int:
        return self.both + self.query_only


def add_overlaps(overlaps: Iterable[Overlap]) -> Overlap:
    return Overlap(*map(sum, zip(Overlap(0, 0, 0), *overlaps, strict=True)))


class OverlapResult(msgspec.Struct, tag="overlap"):
    by_method: dict[str, Overlap]
    unindexed_count: int = 0  # found by the reference, and without terms
    is_pmid_list: bool = False
    missing_pmids: list[int] = []
    searched_count: int = 0


class LineLoss(msgspec.Struct):
    number: int
    text: str
    final_count: int
    first_line_count: int
    lost_count: int  # of the whole strategy's lost citations, those that its own terms cause


class TermLoss(msgspec.Struct):
    name: str
    cause: str  # a key of CAUSE_LABELS
    line_numbers: list[int]
    lost_count: int


class FirstLineResult(msgspec.Struct, tag="first_line"):
    """The query is the strategy under the first line, and the reference under the final terms."""

    pair_count: int
    overlap: Overlap
    lines: list[LineLoss]
    terms: list[TermLoss]  # in descending order of `lost_count`


class TitleHeading(msgspec.Struct, array_like=True):
    key: str  # `Descriptor.key`
    name: str
    by_method: dict[str, tuple[int, int]]  # (not indexed, named in the title)

    @property
    def missed_count(self) -> int:
        return sum(missed for missed, _ in self.by_method.values())

    @property
    def named_count(self) -> int:
        return sum(named for _, named in self.by_method.values())


class TitleResult(msgspec.Struct, tag="titles"):
    citation_counts: dict[str, int]  # by indexing method
    headings: list[TitleHeading]  # in descending order of `missed_count`


LossResult = OverlapResult | FirstLineResult | TitleResult
