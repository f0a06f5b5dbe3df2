from argparse import ArgumentParser
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from metrics.summaries.indexing import grouping, sentences
from metrics.summaries.indexing.records import summarize_records
from metrics.summaries.indexing.tables import KIND_TITLES, SummaryTables, build_json
from metrics.summaries.indexing.types import IndexingSummary
from mtifl_eval.citations.formats.files import collect_compact_records
from mtifl_eval.citations.management.base import InputFile, MappingCommand
from mtifl_eval.citations.term_spool import SpooledRecord
from mtifl_eval.core.text import format_count
from mtifl_eval.mesh.file_cache import read_cached_vocabulary
from mtifl_eval.reporting.tables import sanitize_text

MAX_PRINTED_ROWS = 10
FILE_LABEL = "file"


class Command(MappingCommand):
    help = "Compare how groups of citations were indexed. The groups are the indexing methods."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
        parser.add_argument(
            "--mesh", type=Path, metavar="FILE", help="a vocabulary, for renames and rule checks"
        )
        groups = parser.add_mutually_exclusive_group()
        groups.add_argument(
            "--mtix",
            nargs="?",
            const=grouping.DEFAULT_MTIX_DATE,
            type=date.fromisoformat,
            metavar="DATE",
            help="split Automated at the day of completion from which MTIX is assumed "
            "(default: %(const)s)",
        )
        groups.add_argument("--by-file", action="store_true", help="make each file a group")
        groups.add_argument("--by-label", metavar="COLUMN", help="group by a spreadsheet's column")
        groups.add_argument(
            "--by-period", metavar="YEARS", help="group by publication, as in 2015-2021,2022-"
        )
        parser.add_argument(
            "--reference", default="", metavar="GROUP", help="the group to compare the others with"
        )
        parser.add_argument(
            "--heading",
            action="append",
            default=[],
            metavar="NAME",
            help="add a row for this heading's name or id; can be repeated",
        )
        parser.add_argument("--json", action="store_true", help="print everything as JSON")

    def handle(self, *, files: list[Path], mesh: Path | None, **options: Any) -> None:
        kind, groups = "method", grouping.group_by_method(options["mtix"])
        if options["by_file"]:
            kind = "file"
            groups = grouping.group_by_label(FILE_LABEL)._replace(order=[*map(str, files)])
        elif options["by_label"]:
            kind, groups = "label", grouping.group_by_label(options["by_label"])
        elif options["by_period"]:
            kind, groups = "period", grouping.group_by_period(options["by_period"])
        vocabulary = read_cached_vocabulary(mesh) if mesh else None
        inputs = self.register_files(list(dict.fromkeys(files)), vocabulary)
        records = (
            self.read_records(*inputs)
            if kind != "file"
            else [
                replace(record, labels={FILE_LABEL: str(file.path)})
                for file in inputs
                for record in self.read_records(file)
            ]
        )
        self.check_overrides()
        summary = summarize_records(
            records,
            vocabulary,
            grouping=groups,
            reference=options["reference"],
            headings=options["heading"],
        )
        for note in (*sentences.describe_omissions(summary), *summary.notes):
            self.print_note(note)
        if options["json"]:
            self.print_json(build_json(summary, kind))
        else:
            self.print_summary(summary)

    def read_records(self, *files: InputFile) -> Iterable[SpooledRecord]:
        latest = collect_compact_records(self.read_parts(*files), self.create_spooler())
        if skipped := latest.skipped:
            self.print_note(
                f"{format_count(len(skipped), 'record')} could not be read; the first is at "
                f"{skipped[0].location} ({skipped[0].reason})."
            )
        return latest.records.values()

    def print_summary(self, summary: IndexingSummary) -> None:
        if not summary.comparisons:
            self.print_note(f"All citations are in the group “{summary.groups[0].name}”.")
        for comparison in summary.comparisons or (None,):
            builder = SummaryTables(summary, comparison)
            tables = [builder.build_measures(), *map(builder.build_terms, KIND_TITLES)]
            if comparison:
                findings = sentences.list_findings(summary, comparison)
                lines = [f"{comparison.group} against {summary.groups[0].name}"]
                lines += [f"- {each.statement} {each.evidence}".strip() for each in findings]
                lines += [sentences.describe_overlap(summary, comparison), "", ""]
                self.stdout.write("\n".join(map(sanitize_text, lines)))
                basis, shown = builder.get_default_basis(), slice(MAX_PRINTED_ROWS)
                tables += [builder.build_headings(basis, each, shown) for each in (False, True)]
            self.print_tables(*(table for table in tables if table.rows))
            self.stdout.write("")
