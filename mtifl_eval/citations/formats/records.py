"""The types that readers yield and that term sets store.

Terms are stored as JSON arrays in field order, so a new field goes last and has a default.
"""

from datetime import date

import msgspec

NO_LABELS: dict[str, str] = {}  # shared by compact copies of records, to save memory


class Subheading(msgspec.Struct, frozen=True, array_like=True, gc=False, cache_hash=True):
    name: str  # lower case, as NLM prints it: "drug therapy"
    major: bool = False


class Heading(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A descriptor on a citation. It has an id, a name or both; the other is empty."""

    id: str = ""
    name: str = ""
    starred: bool = False  # a star on the descriptor itself
    subheadings: tuple[Subheading, ...] = ()
    score: float | None = None
    is_auto_mapped: bool = False  # AutoHM in PubMed XML: added by NLM's mapping from an SCR

    @property
    def major(self) -> bool:
        """A star on any part makes the heading a major topic (IM)."""
        for subheading in self.subheadings:  # `any` with a generator takes several times as long
            if subheading.major:
                return True
        return self.starred


class Concept(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A supplementary concept record (SCR) or a substance."""

    id: str = ""
    name: str = ""


class Terms(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One citation's indexing from one source, with repeated terms merged."""

    headings: tuple[Heading, ...] = ()
    scrs: tuple[Concept, ...] = ()  # without chemical descriptors
    substances: tuple[Concept, ...] = ()  # every RN line, descriptors included, as in Roy (2012)
    free_subheadings: tuple[str, ...] = ()  # attached to no heading, as MTI suggests them


class Record(msgspec.Struct, kw_only=True, gc=False):
    """A citation, its terms, or both. Machine output has a PMID and terms, and no text."""

    pmid: int
    version: int = 1
    title: str = ""
    abstract: str = ""
    keywords: tuple[str, ...] = ()  # the authors', not MeSH
    original_title: str = ""  # in the article's language, where `title` is a translation
    journal: str = ""
    journal_id: str = ""  # NLM's id is text: "0425746"
    journal_title: str = ""  # NLM's full title, where `journal` is its abbreviation
    volume: str = ""
    issue: str = ""
    year: int | None = None
    month: int | None = None
    completed: date | None = None
    revised: date | None = None
    publication_types: tuple[str, ...] = ()
    method: str = ""  # Manual, Curated, Automated, any later value, or empty for unknown
    terms: Terms | None = None  # None is "not indexed"; an empty first line is Terms()
    labels: dict[str, str] = {}  # a spreadsheet's other columns

    @property
    def heading_count(self) -> int | None:
        return None if self.terms is None else len(self.terms.headings)


class Withdrawal(msgspec.Struct, frozen=True):
    """A version of a PMID that is listed under DeleteCitation."""

    pmid: int
    version: int = 1


class SkippedRecord(msgspec.Struct, frozen=True):
    """A record that is invalid or unsupported, with its location in the file and the reason."""

    location: str  # "line 120", "row 7"
    reason: str
    pmid: int | None = None


ParsedEntry = Record | Withdrawal | SkippedRecord
