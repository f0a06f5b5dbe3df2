"""Describes and checks indexing that has no reference."""

from collections.abc import Iterable, Sequence

import msgspec
import pandas as pd

from metrics.scoring.label_pairing import build_records, parse_table, repair_names
from metrics.summaries.indexing import grouping, sentences
from metrics.summaries.indexing.records import summarize_records
from metrics.summaries.indexing.tables import build_complete_table, build_json
from metrics.summaries.indexing.types import IndexingSummary
from mtifl_eval.citations.formats.files import LatestRecords
from mtifl_eval.core.errors import UserError
from mtifl_eval.mesh.vocabulary import Vocabulary
from mtifl_eval.public.citations import Citations, FilePath, read_citations, resolve_mesh
from mtifl_eval.public.display import DisplayedResult
from mtifl_eval.public.frames import get_header
from mtifl_eval.public.sources import Input, load_input
from surveys.checks.files import RuleFinding, build_report, check_record
from surveys.checks.rules import RuleChecker


class IndexingResult(DisplayedResult):
    """How groups of citations were indexed.

    Attributes:
        summary: A row for each measure or term and group, with its difference from the reference.
        findings: The main differences, in sentences.
        notes: What was left out or assumed.
        report: The dictionary that `summarize --json` prints.
    """

    def __init__(self, summary: IndexingSummary, kind: str, notes: Sequence[str]) -> None:
        header, *rows = build_complete_table(summary).values()
        self.summary = pd.DataFrame(rows, columns=list(header))
        self.findings = [
            f"{finding.statement} {finding.evidence}".strip()
            for comparison in summary.comparisons
            for finding in sentences.list_findings(summary, comparison)
        ]
        self.notes = [*notes, *sentences.describe_omissions(summary), *summary.notes]
        self.report = msgspec.to_builtins(build_json(summary, kind))

    def _describe(self) -> tuple[Iterable[str], pd.DataFrame]:
        measures = self.summary[self.summary["kind"] == "measure"]
        return [*self.findings, *self.notes], measures[["row", "group", "citations", "value"]]


def summarize_indexing(
    citations: Input,
    mesh: Vocabulary | FilePath | None = None,
    *,
    by: str = "method",
    reference: str = "",
    headings: Sequence[str] = (),
) -> IndexingResult:
    """Compare how groups of `citations` were indexed: terms per citation, check tags and headings.

    Args:
        citations: `Citations`, a path, a DataFrame that is laid out like a spreadsheet, or a
            dictionary from an id to headings.
        mesh: A vocabulary, for renamed headings and rule checks.
        by: "method", "mtix" (which splits Automated at April 2024), or a label column.
        reference: The group that the others are compared with. The default is Manual, if present.
        headings: Names or ids of further headings to report.
    """
    vocabulary = resolve_mesh(mesh, citations)
    loaded = _load_citations(citations, vocabulary)
    kind, groups = "label", grouping.group_by_label(by)
    if by in ("method", "mtix"):
        kind = "method"
        groups = grouping.group_by_method(grouping.DEFAULT_MTIX_DATE if by == "mtix" else None)
    elif not any(by in record.labels for record in loaded._latest.records.values()):
        raise UserError(
            f"by must be “method”, “mtix” or a label column of citations; got “{by}”.",
            code="unknown_grouping",
        )
    summary = summarize_records(
        loaded._latest.records.values(),
        vocabulary,
        grouping=groups,
        reference=reference,
        headings=[headings] if isinstance(headings, str) else headings,
    )
    return IndexingResult(summary, kind, loaded.notes)


def check_rules(citations: Input, mesh: Vocabulary | FilePath | None = None) -> pd.DataFrame:
    """Return a row of `pmid`, `rule` and `message` for each violation of NLM's indexing rules.

    Subheadings are checked only with `mesh`. The result's `attrs["checked"]` has the number of
    citations that each rule was applied to.
    """
    vocabulary = resolve_mesh(mesh, citations)
    records = _load_citations(citations, vocabulary)._latest.records
    checker = RuleChecker(vocabulary)
    checked = {pmid: check_record(checker, record) for pmid, record in records.items()}
    report = build_report([LatestRecords(checked, [], [], [])], checker)
    findings = pd.DataFrame(report.findings, columns=RuleFinding._fields)
    findings.attrs["checked"] = dict(report.checked_counts)
    return findings


def _load_citations(value: Input, vocabulary: Vocabulary | None) -> Citations:
    if isinstance(value, pd.DataFrame) and "pmid" in map(str.lower, get_header(value)):
        return read_citations(value, vocabulary)
    loaded = load_input(value, "citations", vocabulary)
    if isinstance(loaded, Citations):
        return loaded
    parsed = repair_names(parse_table(loaded, vocabulary, as_ids=False), vocabulary)
    records = build_records(parsed)
    for name, cells in loaded.columns.items():
        ordered = list(records.values())
        for index, cell in zip(loaded.id_indexes.tolist(), cells, strict=True):
            if cell:
                ordered[index].labels[name] = cell
    for record in records.values():
        record.method = record.labels.get("method", "")
    return Citations(LatestRecords(records, [], [], []), vocabulary, [])
