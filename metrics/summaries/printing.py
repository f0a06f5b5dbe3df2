"""The output options and output of the `score` and `compare` commands."""

from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from metrics.comparisons import (
    baseline_tables,
    breakdown_tables,
    error_tables,
    reason_tables,
    sentences,
    system_tables,
    tables,
)
from metrics.comparisons.citation_counts import build_citation_counts_table
from metrics.scoring.exclusions import build_no_citations_error, describe_union_difference
from metrics.scoring.names import GROUPINGS, RECORD_GROUPINGS
from metrics.scoring.options import DEFAULT_MAX_DROP, check_max_drop
from metrics.scoring.profiles import find_strongest_difference
from metrics.scoring.report_types import GroupSummary, Report
from metrics.summaries import tables as profile_tables
from mtifl_eval import commands
from mtifl_eval.core.errors import UserError
from mtifl_eval.reporting.spreadsheets import write_csv
from mtifl_eval.reporting.tables import Table, sanitize_text

JOURNALS_SHOWN = 10
SCORING_OPTIONS = ("top_k", "threshold", "missing_as_empty", "label_frequencies", "grades")


class ScoringCommand(commands.Command):
    def add_output_arguments(self, parser: ArgumentParser, other_kinds: str) -> None:
        """`other_kinds` describes the values of --by that only this command has."""
        parser.add_argument(
            "--by",
            action="append",
            default=[],
            metavar="KIND",
            help=f"break the results down by {', '.join(RECORD_GROUPINGS)}, frequency, heading, "
            f"or by {other_kinds}; can be repeated",
        )
        parser.add_argument(
            "--all",
            action="store_true",
            help="add the nine reasons, what to fix, and Annif's and BioASQ's measures",
        )
        parser.add_argument(
            "--profile",
            action="store_true",
            help="treat the sides as two groups of citations, and print journal profiles instead",
        )
        output = parser.add_mutually_exclusive_group()
        output.add_argument("--json", action="store_true", help="print every result as JSON")
        output.add_argument("--csv", action="store_true", help="print each citation's counts")

    def add_measure_arguments(self, parser: ArgumentParser) -> Any:
        """Return the argument group, so that a command can add to it."""
        group = parser.add_argument_group("measures")
        group.add_argument(
            "--top-k", metavar="K", type=int, help="keep each citation's K highest scores"
        )
        group.add_argument(
            "--threshold", metavar="SCORE", type=float, help="keep scores at or above SCORE"
        )
        group.add_argument(
            "--missing-as-empty",
            action="store_true",
            help="score a citation without suggested terms as empty, instead of leaving it out",
        )
        group.add_argument(
            "--label-frequencies",
            metavar="FILE",
            type=Path,
            help="a table of label_id, label_freq and n_docs, for propensity-scored measures",
        )
        return group

    def add_gate_arguments(self, parser: ArgumentParser, metavar: str, value_type: type) -> None:
        group = parser.add_argument_group("release gate")
        group.add_argument(
            "--baseline",
            metavar=metavar,
            type=value_type,
            help="an earlier system's suggestions; exit with status 1 if F1 or coverage falls",
        )
        group.add_argument(
            "--max-drop",
            metavar="F1",
            type=float,
            help=f"the fall in F1 that still passes (default: {DEFAULT_MAX_DROP})",
        )

    def check_options(self, options: dict[str, Any]) -> None:
        for name in (*SCORING_OPTIONS, "baseline"):
            if options["profile"] and options.get(name) is not None and options[name] is not False:
                raise UserError(
                    f"--profile cannot be used with --{name.replace('_', '-')}.",
                    code="conflicting_options",
                )
        if options["max_drop"] is not None:
            check_max_drop(options["max_drop"])
            if not options["baseline"]:
                raise UserError("--max-drop needs --baseline.", code="conflicting_options")
        if options["profile"] and (options["also"] or options["by"] or options["csv"]):
            raise UserError(
                "--profile cannot be used with --also, --by or --csv.", code="conflicting_options"
            )
        if options["csv"] and options["also"]:
            raise UserError(
                "--csv prints one system's counts; leave out --also.",
                code="conflicting_options",
            )

    def require_citations(self, report: Report, first: object, final: object) -> None:
        if not (coverage := report["coverage"])["covered"]:
            left_out = report["left_out"] | {"final_only": coverage["total"]}
            raise build_no_citations_error(left_out, first, final)

    def print_report(
        self, report: Report, iter_counts: Callable[[], Iterable[tuple]], options: dict[str, Any]
    ) -> None:
        if names := [heading["name"] for heading in report["unresolved"]]:
            more = f"; and {len(names) - 10:,} more, listed by --json" if names[10:] else ""
            self.print_note(
                f"Not in the vocabulary, so compared as written: {'; '.join(names[:10])}{more}."
            )
        if report["reference_warning"]:
            self.print_note(report["reference_warning"])
        if options["json"] or options["csv"]:
            for sentence in filter(None, [*_describe_gate(report), _describe_coverage(report)]):
                self.print_note(sentence)
        if options["json"]:
            self.print_json(report)
        elif options["csv"] and "by_heading" in report:
            write_csv(breakdown_tables.iter_heading_csv_rows(report["by_heading"]), self.stdout)
        elif options["csv"]:
            write_csv(build_citation_counts_table(report, iter_counts).values(), self.stdout)
        else:
            scores = sentences.describe_scores(report["citations"], report["levels"]["heading"])
            opening = [
                *_describe_gate(report),
                f"{scores} {_describe_coverage(report)}".strip(),
                breakdown_tables.describe_cut_off(report.get("options", {})),
                breakdown_tables.describe_name_kinds(report.get("name_kinds")),
                sentences.describe_changed(report),
                sentences.describe_reasons(report),
                sentences.describe_bulk_change(report),
            ]
            if "side_by_side" in report:
                opening.append(sentences.describe_systems(report["side_by_side"]))
            self.print_text("\n".join(filter(None, opening)))
            self.print_tables(*_iter_tables(report, options["by"], include_all=options["all"]))
            self.print_text("\n" + sentences.describe_inputs(report))

    def print_profile(self, result: dict, labels: Sequence[str], *, as_json: bool) -> None:
        if not result["journals"]:
            raise UserError(
                "Neither group has a citation with both a journal and headings.",
                code="empty_profile",
            )
        if as_json:
            self.print_json(result)
            return
        journals = result["journals"]
        tested_count = sum(bool(find_strongest_difference(journal)) for journal in journals)
        self.print_text(profile_tables.describe_top_journal(journals[0], labels, tested_count))
        self.print_tables(*profile_tables.ProfileTables(journals, labels).build_all())
        lines = profile_tables.describe_citation_counts(result["groups"], labels)
        self.print_text("\n" + "\n".join(lines))

    def print_text(self, text: str) -> None:
        self.stdout.write("\n".join(map(sanitize_text, text.splitlines())) + "\n\n")


def _describe_gate(report: Report) -> list[str]:
    if "gate" not in report:
        return []
    return [
        baseline_tables.describe_gate(report["gate"]),
        baseline_tables.describe_difference(report["baseline"]),
        describe_union_difference(report["baseline"]["union_difference"]),
        baseline_tables.describe_regressions(report["baseline"]),
    ]


def _describe_coverage(report: Report) -> str:
    if "coverage" not in report:
        return ""
    missing_as_empty = report.get("options", {}).get("missing_as_empty", False)
    return breakdown_tables.describe_coverage(report["coverage"], missing_as_empty=missing_as_empty)


def _iter_breakdown_tables(report: Report, by: Sequence[str]) -> Iterable[Table]:
    if propensity := report.get("propensity"):
        yield breakdown_tables.build_propensity_table(propensity)
    if graded := report.get("graded"):
        yield breakdown_tables.build_graded_table(graded)
    if "frequency" in by or propensity:
        bands = report["by_frequency"]
        yield breakdown_tables.build_frequency_table(bands, is_training=bool(propensity))
    for kind, groups in report.get("by_group", {}).items():
        yield breakdown_tables.build_group_table(kind, groups)
    if "by_heading" in report:
        yield breakdown_tables.build_complete_heading_table(report["by_heading"])


def _iter_tables(report: Report, by: Sequence[str], *, include_all: bool) -> Iterable[Table]:
    has_reasons = report["deleted"] is not None
    if baseline := report.get("baseline"):
        yield baseline_tables.build_difference_table(baseline)
        yield from (table for table in baseline_tables.build_change_tables(baseline) if table.rows)
    yield tables.build_counts_table(report["levels"]["heading"])
    if has_reasons:
        yield tables.build_deleted_table(report)
        yield reason_tables.build_major_topics_table(report)
    yield system_tables.build_levels_table(report)
    yield system_tables.build_consistency_table(report)
    journals = report["by_journal"]
    if "journal" not in by and len(journals) > 1:
        largest = sorted(journals, key=lambda journal: -journal["citations"])[:JOURNALS_SHOWN]
        table = tables.build_groups_table("journal", largest)
        if len(largest) < len(journals):
            note = f"The largest of {len(journals):,}; --by journal lists all."
            table = replace(table, note=note)
        yield table
    for kind in dict.fromkeys(by):
        if kind not in GROUPINGS or kind in report.get("by_group", ()):
            continue
        groups: list[GroupSummary] = report[f"by_{kind}"]  # type: ignore[literal-required]
        yield tables.build_groups_table(kind, groups)
        if has_reasons:
            yield reason_tables.build_group_reasons_table(kind, groups)
    yield from _iter_breakdown_tables(report, by)
    if include_all:
        if has_reasons:
            yield reason_tables.build_reasons_table(report)
        yield system_tables.build_intervals_table(report)
        yield from error_tables.build_error_tables(report)
        yield from system_tables.build_variant_tables(report)
        if report["ranking"]:
            yield system_tables.build_curve_table(report["ranking"])
    if result := report.get("side_by_side"):
        yield system_tables.build_systems_table(result)
        yield system_tables.build_tests_table(result)
