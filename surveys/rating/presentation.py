"""Formats citations for raters, so that the formatting does not reveal the arm. No Django."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from mtifl_eval.citations.formats.notation import merge_headings
from mtifl_eval.citations.formats.records import Concept, Heading, Subheading, Terms
from mtifl_eval.mesh.resolution import TermNameNormalizer, get_current_subheading_name

# Publishers end abstracts with the year, and often the journal: "(c) 2016 John Wiley & Sons",
# "Ann Neurol 2016;80:600-615". Where arms differ in year, either would reveal the arm.
_YEAR = r"(?:19|20)\d\d\b"
_COPYRIGHT = (
    r"(?:Crown |PsycINFO Database Record )?(?:Copyright:? (?:©|\([cC]\))?|©|\([cC]\)) ?"
    rf"(?:[A-Z]\D{{0,80}}?)?{_YEAR}(?!-| [a-z]{{3}})(?:.{{0,200}}?LLC\.(?= Basic)|.{{0,350}}$)"
)
_JOURNAL = r"(?:\(?[A-Z][A-Za-z]{0,30}[.,)]{0,2} (?:[a-z&]{1,3} )?){1,8}"
_PAGES = r"\d+(?: ?\([^)]{1,12}\))?[:,] ?[A-Z]?\d+(?:[-–][A-Z]?\d+)?"
_REFERENCE = rf"{_JOURNAL}(?:\(?{_YEAR}\)?[;,.] ?{_PAGES}|{_PAGES}, {_YEAR})[.)]{{0,2}}"
_NOTICE = re.compile(
    rf"(?:(?<=[.?!)\]\"”]) ?| (?=©|Copyright))\(?(?:{_COPYRIGHT}|Published {_YEAR}.{{0,200}}$)"
    rf"|(?<=[.?!)\d]) {_REFERENCE}(?=$| ©| \([cC]\))"
)
_SECTION = re.compile(r"(?:^|(?<=[.?!)\]]) )([A-Z][A-Z,/&()' -]{2,60}): ")


def normalize_abstract(text: str) -> str:
    """Collapse whitespace, and remove a publisher's closing notice of year and journal."""
    text = " ".join(text.split())
    return _NOTICE.sub("", text) if re.search(_YEAR, text) else text


def normalize_terms(terms: Terms, normalizer: TermNameNormalizer) -> Terms | None:
    """Return `terms` sorted by display name, without ids or scores, or None if one has no name.

    A subheading's star moves to its heading: NLM's indexers star subheadings, and MTI does not.
    """
    headings = [
        Heading("", normalizer.get_heading_name(h), h.starred, h.subheadings)
        for h in terms.headings
    ]
    scrs = set(map(normalizer.get_scr_name, terms.scrs))
    if "" in scrs or not all(heading.name for heading in headings):
        return None
    return Terms(
        tuple(
            Heading("", h.name, h.major, normalize_subheadings(h))
            for h in sorted(merge_headings(headings), key=lambda h: h.name.casefold())
        ),
        tuple(Concept("", name) for name in sorted(scrs, key=str.casefold)),
    )


def normalize_subheadings(heading: Heading) -> tuple[Subheading, ...]:
    """Return the subheadings sorted and unstarred. A retired name would reveal the file's age."""
    names = {get_current_subheading_name(part.name) for part in heading.subheadings}
    return tuple(map(Subheading, sorted(names)))


# Details that a source may lack, by stored key: a label, and a test of (terms, has_abstract).
DETAILS: dict[str, tuple[str, Callable[[Terms, bool], bool]]] = {
    "abstracts": ("abstracts", lambda terms, abstract: abstract),
    "subheadings": ("subheadings", lambda terms, _: any(h.subheadings for h in terms.headings)),
    "stars": ("major topics", lambda terms, _: any(h.major for h in terms.headings)),
    "scrs": ("supplementary concepts", lambda terms, _: bool(terms.scrs)),
}


def find_lacking_details(arms: Sequence[Sequence[tuple[Terms, bool]]]) -> list[list[str]]:
    """Return, for each arm of (terms, has_abstract), the `DETAILS` keys that only others have.

    An arm with no stars lacks "stars" even if no arm has any, since the IM question then cannot be
    asked.
    """
    counts = [
        Counter(
            key for each in arm for key, (_, is_present) in DETAILS.items() if is_present(*each)
        )
        for arm in arms
    ]
    lacking: list[list[str]] = [[] for _ in arms]
    for key in DETAILS:
        max_proportion = max(count[key] / len(arm) for count, arm in zip(counts, arms, strict=True))
        for count, arm, lacking_keys in zip(counts, arms, lacking, strict=True):
            if count[key] or not (max_proportion or key == "stars"):
                continue
            # Many citations have no SCR, so a small arm can have none by chance.
            pooled = sum(other[key] for other in counts) / sum(map(len, arms))
            if key != "scrs" or (1 - pooled) ** len(arm) < 0.05:
                lacking_keys.append(key)
    return lacking


@dataclass(frozen=True)
class ShownTerm:
    name: str
    qualifiers: str = ""  # "/drug therapy/genetics"
    star: str = ""

    @property
    def mark(self) -> str:
        """The value stored for an objection. "*Asthma" objects to its being an IM term."""
        return self.star + self.name.replace(";", ",")


@dataclass(frozen=True)
class BlindedCitation:
    """All that a rater's page gets. The PMID, journal and year could reveal the arm."""

    title: str
    sections: list[tuple[str, str]]  # of the abstract: a label, which may be empty, and its text
    headings: list[ShownTerm]
    major: list[ShownTerm] | None  # None where stars are hidden
    scrs: list[ShownTerm]

    def has_terms(self, marks: Iterable[str]) -> bool:
        terms = (*self.headings, *(self.major or ()), *self.scrs)
        return set(marks) <= {term.mark for term in terms}


def blind_citation(
    title: str, abstract: str, terms: Terms, hidden: Collection[str]
) -> BlindedCitation:
    """Format an item's text and terms, without the `DETAILS` keys in `hidden`."""

    def format_heading(heading: Heading) -> ShownTerm:
        parts = () if "subheadings" in hidden else heading.subheadings
        return ShownTerm(heading.name, "".join(f"/{part.name}" for part in parts))

    major = [ShownTerm(heading.name, star="*") for heading in terms.headings if heading.major]
    abstract = "" if "abstracts" in hidden else abstract
    pieces = ["", *(_SECTION.split(abstract) if ": " in abstract else [abstract])]
    return BlindedCitation(
        title,
        [pair for pair in zip(pieces[::2], pieces[1::2], strict=True) if any(pair)],
        [format_heading(heading) for heading in terms.headings],
        None if "stars" in hidden else major,
        [] if "scrs" in hidden else [ShownTerm(scr.name) for scr in terms.scrs],
    )
