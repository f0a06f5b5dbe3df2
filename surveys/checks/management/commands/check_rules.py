from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from mtifl_eval.citations.management.base import MappingCommand
from mtifl_eval.core.text import format_count
from mtifl_eval.mesh.file_cache import read_cached_vocabulary
from mtifl_eval.reporting.numbers import Format
from mtifl_eval.reporting.tables import Column, Table
from surveys.checks.files import CheckReport, build_report, check_record
from surveys.checks.rules import NO_MAJOR, RULES, SUBHEADING, RuleChecker


class Command(MappingCommand):
    help = "Test the indexing in files against rules that need no reviewer."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
        parser.add_argument(
            "--mesh", type=Path, metavar="FILE", help="a vocabulary, to check subheadings"
        )
        parser.add_argument("--json", action="store_true", help="print the findings as JSON")

    def handle(self, *, files: list[Path], mesh: Path | None, **options: Any) -> None:
        vocabulary = read_cached_vocabulary(mesh) if mesh else None
        inputs, checker = self.register_files(files, vocabulary), RuleChecker(vocabulary)
        checked_files = self.iter_compact_files(inputs, lambda: partial(check_record, checker))
        report = build_report(checked_files, checker)
        self.check_overrides()
        self.print_omissions(report)
        checked, found = report.checked_counts, Counter(finding.rule for finding in report.findings)
        if options["json"]:
            self.print_json(
                {
                    "citations": report.citation_count,
                    "not_indexed": report.not_indexed_count,
                    "skipped": len(report.skipped),
                    "rules": {key: {"checked": checked[key], "found": found[key]} for key in RULES},
                    "findings": [finding._asdict() for finding in report.findings],
                }
            )
            return
        rows = [
            [label, count, *((found[rule], found[rule] / count) if count else (None, None))]
            for rule, label in RULES.items()
            for count in [checked[rule]]
        ]
        count_columns = [Column(label, Format.COUNT) for label in ("Checked", "Found")]
        count_columns.append(Column("Rate", Format.PERCENT))
        finding_columns = ["PMID", "Rule", "Message"]
        self.print_tables(
            Table("findings", "Findings", finding_columns, report.findings, empty="None."),
            Table("rules", "Citations by rule", ["Rule", *count_columns], rows),
        )

    def print_omissions(self, report: CheckReport) -> None:
        for skipped in report.skipped[:10]:
            self.print_note(f"Skipped {skipped.location}: {skipped.reason}.")
        if report.not_indexed_count or report.skipped:
            self.print_note(
                f"Left out {format_count(report.not_indexed_count, 'citation')} with no heading "
                f"and {format_count(len(report.skipped), 'record')} that could not be read."
            )
        if report.checked_counts[SUBHEADING] < report.citation_count:
            self.print_note(
                "Subheadings were not checked: give --mesh a descriptor XML or d.bin file."
            )
        if count := report.citation_count - report.checked_counts[NO_MAJOR]:
            self.print_note(
                f"Files that mark no major topics hold {format_count(count, 'citation')}."
            )
