"""Summarizes records in memory, for `summarize` and the Python API.

summary = summarize_records(records, vocabulary)
summary = summarize_records(records, grouping=group_by_method(DEFAULT_MTIX_DATE))
tables.build_complete_table(summary).values()    a header, then a line for each row and group
sentences.list_findings(summary, summary.comparisons[0])
tables.build_json(summary)                       what `summarize --json` prints
"""

from collections.abc import Iterable, Mapping, Sequence

from metrics.scoring.grouping import FileJournal
from metrics.summaries.indexing.calculation import compute_summary
from metrics.summaries.indexing.grouping import Grouping, group_by_method
from metrics.summaries.indexing.matrix import MatrixBuilder
from metrics.summaries.indexing.types import IndexingSummary
from mtifl_eval.citations.journal_index import JournalIndex
from mtifl_eval.citations.term_spool import AnyRecord
from mtifl_eval.core.errors import UserError
from mtifl_eval.mesh.check_tags import DEFAULT_CHECK_TAGS
from mtifl_eval.mesh.vocabulary import Vocabulary


def summarize_records(
    records: Iterable[AnyRecord],
    vocabulary: Vocabulary | None = None,
    *,
    grouping: Grouping | None = None,
    reference: str = "",
    headings: Sequence[str] = (),
    check_tags: Mapping[str, str] = DEFAULT_CHECK_TAGS,
) -> IndexingSummary:
    """Summarize `records`, which have each PMID once in each group.

    `grouping` defaults to the indexing method. `reference` names the group that the others are
    compared with; the default is the grouping's first. `headings` are ids or names to add as rows.
    """
    grouping = grouping or group_by_method()
    builder, index = MatrixBuilder(vocabulary, check_tags), JournalIndex(FileJournal)
    numbers = {index.get_journal("", ""): 0}
    for record in records:
        journal = index.get_journal(record.journal_id, record.journal, record.journal_title)
        builder.add(record, grouping.get_group(record), numbers.setdefault(journal, len(numbers)))
    matrix = builder.build(grouping.order, reference, headings)
    if not matrix.group_names:
        cause = "belongs to a group" if matrix.ungrouped else "has MeSH headings"
        raise UserError(f"No record {cause}, so there is nothing to summarize.", code="no_records")
    if reference and reference not in matrix.group_names:
        names = ", ".join(f"“{name}”" for name in matrix.group_names)
        raise UserError(
            f"The reference “{reference}” is not a group; the groups are {names}.",
            code="unknown_reference",
        )
    if matrix.unknown_headings:
        raise UserError(
            f"The heading “{matrix.unknown_headings[0]}” is in no record and no given vocabulary.",
            code="unknown_heading",
        )
    return compute_summary(matrix, grouping.notes)
