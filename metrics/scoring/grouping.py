"""Assigns records from files to the journal, issue and month that an import would give them.

Two records of one PMID are merged as `citations.importing` does it in `PmidHistory.merge_texts`.
tests/comparisons/test_grouping.py requires equal results from both.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from sys import intern
from typing import NamedTuple

from metrics.scoring.names import UNKNOWN_GROUP_NAMES, format_issue
from mtifl_eval.citations.formats.ordering import compute_rank
from mtifl_eval.citations.journal_index import JournalIndex
from mtifl_eval.citations.term_spool import AnyRecord


@dataclass(eq=False)
class FileJournal:
    name: str
    nlm_id: str


class CitationGroups(NamedTuple):
    """A citation's journal, issue and month. An unknown issue or month is empty."""

    journal: FileJournal
    issue: str
    month: str

    def get_key(self, kind: str) -> tuple[str, str]:
        """Return the name and NLM id of the group of `kind`: journal, issue or month."""
        if kind == "month":
            return self.month or UNKNOWN_GROUP_NAMES[kind], ""
        name = f"{self.journal.name} {self.issue}".strip() if kind == "issue" else self.journal.name
        return name or UNKNOWN_GROUP_NAMES[kind], self.journal.nlm_id


def assign_groups(
    first: Mapping[int, AnyRecord], final: Mapping[int, AnyRecord]
) -> dict[int, CitationGroups]:
    """Return the groups of each PMID in `final`, as after importing `first` and then `final`."""
    index, groups = JournalIndex(FileJournal), {}
    first_journals = {
        pmid: index.get_journal(record.journal_id, record.journal, record.journal_title)
        for pmid, record in first.items()
    }
    for pmid, newer in final.items():
        index.get_journal(newer.journal_id, newer.journal, newer.journal_title)
        older, journal_fields = newer, [(newer.journal_id, newer.journal)]
        if known := first_journals.get(pmid):
            older = first[pmid]
            journal_fields.append((known.nlm_id, known.name))
            if compute_rank(older) > compute_rank(newer):
                older, newer = newer, older
                journal_fields.reverse()
        # The newest fields that have an id, or else the newest that have a name.
        best_fields = max(journal_fields, key=lambda fields: (bool(fields[0]), any(fields)))
        journal = index.get_journal(*best_fields)
        issue = format_issue(
            newer.year or older.year, newer.volume or older.volume, newer.issue or older.issue
        )
        groups[pmid] = CitationGroups(
            journal, intern(issue) if journal.name else "", intern(_format_month(newer, older))
        )
    return groups


def _format_month(newer: AnyRecord, older: AnyRecord) -> str:
    if completed := newer.completed or older.completed:
        return f"{completed.year}-{completed.month:02}"
    dated = [record for record in (newer, older) if record.year and record.month]
    return f"{dated[0].year}-{dated[0].month:02}" if dated else ""
