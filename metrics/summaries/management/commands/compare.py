import sys
from argparse import ArgumentParser
from contextlib import ExitStack
from datetime import date
from typing import Any

from metrics.comparisons import drilldown, queries, updating
from metrics.comparisons.baselines import iter_baseline_results
from metrics.comparisons.definitions import get_or_create_comparison, split_into_sides
from metrics.comparisons.frequencies import store_frequency_file
from metrics.comparisons.models import Comparison
from metrics.comparisons.references import can_include_automated
from metrics.comparisons.system_comparisons import build_systems_report
from metrics.scoring.options import DEFAULT_MAX_DROP, DEFAULT_SCORING_OPTIONS, ScoringOptions
from metrics.scoring.report_types import Report
from metrics.summaries.computing import build_group_labels, compute_profile
from metrics.summaries.printing import ScoringCommand
from mtifl_eval.accounts import audit
from mtifl_eval.citations.consistency import WAITING_MESSAGE, read_consistently
from mtifl_eval.citations.models import Journal
from mtifl_eval.citations.queries import (
    get_batch_ids_by_name,
    get_method_by_name,
    get_source_by_name,
)
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core.errors import UserError
from surveys.sampling.models import Sample


class Command(ScoringCommand):
    help = (
        "Score one stored source against another, and keep the comparison for the dashboard. "
        "One source named twice means Automated against Curated, or else earliest against latest."
    )
    has_reported_waiting = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("first_source", metavar="FIRST_LINE_SOURCE")
        parser.add_argument("final_source", metavar="FINAL_SOURCE")
        for side, title in (("first", "the suggested terms"), ("final", "the reference terms")):
            group = parser.add_argument_group(f"narrowing {title}")
            group.add_argument(f"--{side}-batch", metavar="NAME")
            group.add_argument(f"--{side}-method", metavar="METHOD", help="such as Automated")
            for end in ("from", "to"):
                group.add_argument(f"--{side}-{end}", metavar="YYYY-MM-DD", type=date.fromisoformat)
            group.add_argument(
                f"--{side}-snapshot", choices=["latest", "earliest"], default="latest"
            )
            group.add_argument(
                f"--{side}-years", metavar=("FROM", "TO"), nargs=2, type=int, help="of publication"
            )
        parser.add_argument("--sample", metavar="NAME", help="only this sample's citations")
        parser.add_argument(
            "--journal", metavar="NAME", action="append", default=[], help="can be repeated"
        )
        parser.add_argument(
            "--also",
            metavar="SOURCE",
            action="append",
            default=[],
            help="other suggested terms, to set side by side and test against; can be repeated",
        )
        self.add_output_arguments(parser, "batch, first_line_batch or a label")
        self.add_measure_arguments(parser)
        self.add_gate_arguments(parser, "SOURCE", str)

    def handle(self, **options: Any) -> None:
        self.check_options(options)
        first, final = _parse_side("first", options), _parse_side("final", options)
        sample = _find_sample(options["sample"]) if options["sample"] else None
        if options["profile"]:
            labels = build_group_labels(first, final)
            result = read_consistently(
                lambda: compute_profile(first, final, sample), self.report_waiting
            )
            self.print_profile(result, labels, as_json=options["json"])
            return
        if first == final:
            first, final = split_into_sides(first)

        def select_source(name: str) -> Selection:
            return Selection(source=get_source_by_name(name).name, journals=first.journals)

        scoring = ScoringOptions(
            **{name: options[name] for name in ScoringOptions.__struct_fields__}
        )
        path = options["label_frequencies"]
        frequencies = store_frequency_file(path) if path else None
        # A variant would repeat the flags of the plain comparison.
        is_plain = not (sample or frequencies) and scoring == DEFAULT_SCORING_OPTIONS
        with ExitStack() as cleanup:

            def define_comparison(side: Selection) -> Comparison:
                comparison, is_new = get_or_create_comparison(
                    side,
                    final,
                    sample=sample,
                    auto_update=is_plain,
                    options=scoring,
                    frequencies=frequencies,
                )
                if is_new:
                    cleanup.callback(_keep_or_delete, comparison)
                return comparison

            comparisons = []
            for side in (first, *map(select_source, options["also"])):
                if (comparison := define_comparison(side)) in comparisons:
                    raise UserError(
                        f"“{side.source}” is given twice as suggested terms.",
                        code="duplicate_first_line",
                    )
                comparisons.append(comparison)
            name = options["baseline"]
            baselines = [define_comparison(select_source(name))] if name else []
            with updating.open_current(comparisons + baselines, self.report_waiting):
                self.check_comparisons(list(dict.fromkeys(comparisons + baselines)))
                report = _build_report(comparisons, baselines, options)
                rows = comparisons[0].compared.all()
                self.print_report(report, lambda: drilldown.iter_count_rows(rows), options)
        if baselines and not report["gate"]["passed"]:
            self.stdout.flush()
            sys.exit(1)

    def check_comparisons(self, comparisons: list[Comparison]) -> None:
        """Raise UserError unless all `comparisons` have scores, and print notes on their inputs."""
        for comparison in comparisons:
            if comparison.vocabulary_issue:
                raise UserError(
                    f"“{comparison}” waits for a vocabulary: {comparison.vocabulary_issue}; "
                    "run `mtifl-eval mesh fetch` or `mtifl-eval mesh load FILE`.",
                    code="vocabulary_required",
                )
            summary = queries.get_summary(comparison)
            self.require_citations(summary, *(f"“{side.describe()}”" for side in comparison.sides))
            if comparison.frequencies and not summary["propensity"]:
                raise UserError(
                    f"{comparison.frequencies}: none of its labels is among the scored ones.",
                    code="no_shared_labels",
                )
            self.print_note(
                f"“{comparison}” is on the dashboard, at {comparison.get_absolute_url()}"
            )
        comparison = comparisons[0]
        if not comparison.release:
            self.print_note(
                "Until `mesh load`, heading names are compared as text, and there are no reasons."
            )
        if can_include_automated(comparison.sides[1]):
            self.print_note(
                "The reference can include records indexed by machine (Automated); "
                "--final-method narrows them."
            )

    def report_waiting(self, done: int, total: int, message: str) -> None:
        if message == WAITING_MESSAGE and not self.has_reported_waiting:
            self.has_reported_waiting = True
            self.print_note(f"{message}…")


def _build_report(
    comparisons: list[Comparison], baselines: list[Comparison], options: dict[str, Any]
) -> Report:
    """Return the report of `comparisons[0]`. `baselines` has at most one member."""
    comparison = comparisons[0]
    report = queries.read_report(comparison, dict.fromkeys(["journal", *options["by"]]))
    if comparisons[1:]:
        report["side_by_side"] = build_systems_report(comparisons)
    for baseline in baselines:
        max_drop = DEFAULT_MAX_DROP if options["max_drop"] is None else options["max_drop"]
        [(report["baseline"], report["gate"])] = iter_baseline_results(
            [comparison], baseline, max_drop
        )
        if not report["baseline"]["citations"]:
            raise UserError(
                f"“{comparison}” and “{baseline}” share no scored citation.",
                code="no_shared_citations",
            )
    return report


def _keep_or_delete(comparison: Comparison) -> None:
    """Keep a new comparison only if it scored a citation or waits for a vocabulary."""
    if not updating.reload_comparison(comparison):
        return
    if comparison.citations or comparison.vocabulary_issue:
        audit.record_event(None, "comparison.created", f"Created the comparison “{comparison}”.")
    else:
        pk = comparison.pk
        comparison.delete()
        updating.delete_rows(pk)


def _parse_side(side: str, options: dict[str, Any]) -> Selection:
    batch, method, years = (options[f"{side}_{name}"] for name in ("batch", "method", "years"))
    year_from, year_to = years or (None, None)
    return Selection(
        source=get_source_by_name(options[f"{side}_source"]).name,
        batches=get_batch_ids_by_name(batch) if batch else (),
        methods=(get_method_by_name(method),) if method else (),
        journals=tuple(pk for name in options["journal"] for pk in _find_journal_ids(name)),
        year_from=year_from,
        year_to=year_to,
        date_from=options[f"{side}_from"],
        date_to=options[f"{side}_to"],
        snapshot=options[f"{side}_snapshot"],
    )


def _find_journal_ids(name: str) -> list[int]:
    if ids := list(Journal.objects.filter(name__iexact=name.strip()).values_list("pk", flat=True)):
        return ids
    raise UserError(
        f"No journal is called “{name}”; give its MEDLINE abbreviation.", code="unknown_journal"
    )


def _find_sample(name: str) -> Sample:
    if sample := Sample.objects.filter(name__iexact=name.strip()).first():
        return sample
    raise UserError(f"No sample is called “{name}”.", code="unknown_sample")
