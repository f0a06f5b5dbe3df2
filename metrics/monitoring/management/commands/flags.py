from typing import Any

from django.core.management.base import CommandParser

from metrics.comparisons.models import Comparison
from metrics.monitoring import pipeline, queries, tables
from metrics.monitoring.measures import F1, MEASURES, RULES
from metrics.monitoring.models import DashboardSnapshot, StatusLevel
from mtifl_eval import commands


class Command(commands.Command):
    help = "Bring the journal flags up to date, as of the latest month with data, and print them."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
        parser.add_argument("--all", action="store_true", help="include closed flags")

    def handle(self, *args: Any, **options: Any) -> None:
        pipeline.update_flags()
        flags = queries.list_flags(include_closed=options["all"])
        dashboards = queries.list_dashboards()
        coverage = summarize_coverage(dashboards)
        blocked = list(
            Comparison.objects.filter_awaiting_vocabulary().values("name", "vocabulary_issue")
        )
        if options["json"]:
            rows = list(map(queries.serialize_flag, flags))
            self.print_json({"flags": rows, "measures": coverage, "waiting_comparisons": blocked})
        else:
            title = "Flags" if options["all"] else "Open flags"
            self.print_tables(tables.build_flags_table(title, flags, flags, "None."))
            for each in coverage:
                self.print_note(describe_coverage(each))
        for comparison in blocked:
            self.print_note(
                f"“{comparison['name']}” waits for a vocabulary, and raises no flag: "
                f"{comparison['vocabulary_issue']}; load one with `mesh fetch` or `mesh load FILE`."
            )
        has_only_rules = all(each["measure"] == RULES.key for each in coverage)
        if has_only_rules and blocked:
            return
        if has_only_rules:
            self.print_note(
                "There is no F1 and no rating to judge journals by. Flags need citations with a "
                "journal and a month, and `compare` of suggested with reference terms, or "
                "their Automated and Curated snapshots."
            )
        elif not any(set(each.counts) - {StatusLevel.UNKNOWN.name} for each in dashboards):
            self.print_note(
                "No journal has enough data to judge: that takes 10 citations in 12 months."
            )


def summarize_coverage(dashboards: list[DashboardSnapshot]) -> list[dict[str, Any]]:
    """Count the journals that had enough data to be flagged, for each measure."""
    by_measure = {}
    for dashboard in dashboards:
        for key, summary in dashboard.summaries.items():
            comparison = dashboard.comparison if key == F1.key else None
            by_measure[key, comparison] = {
                "measure": key,
                "comparison": comparison and comparison.name,
                "month": f"{summary.year.month:%Y-%m}",
                "journals_judged": summary.judged_count,
                "journals_without_enough_data": dashboard.count_journals() - summary.judged_count,
                "floor": summary.floor,
                "shift": summary.shift,
            }
    return list(by_measure.values())


def describe_coverage(coverage: dict[str, Any]) -> str:
    measure = MEASURES[coverage["measure"]]
    suffix = f" ({coverage['comparison']})" if coverage["comparison"] else ""
    text = (
        f"{measure.label}{suffix}, "
        f"as of {coverage['month']}: journals judged {coverage['journals_judged']:,}, "
        f"without enough data {coverage['journals_without_enough_data']:,}."
    )
    if coverage["shift"] is not None:
        text += f" System-wide shift: {measure.format_change(coverage['shift'])}."
    return text
