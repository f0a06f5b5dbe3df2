"""What the pages of a summary and the overview share. It does not import NumPy."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from django.urls import reverse

from metrics.summaries import actions
from metrics.summaries.indexing import sentences
from metrics.summaries.indexing.tables import SummaryTables
from metrics.summaries.indexing.types import Group, GroupComparison, IndexingSummary
from metrics.summaries.models import Summary
from metrics.summaries.queries import read_summary_versions
from metrics.summaries.results import load_full_result


@dataclass
class SummaryPage:
    """A summary with a result, and the name of the group that is compared with the reference."""

    summary: Summary
    result: IndexingSummary
    compared: str = ""

    @cached_property
    def comparison(self) -> GroupComparison | None:
        comparisons = self.result.comparisons
        named = (each for each in comparisons if each.group == self.compared)
        return next(named, comparisons[0] if comparisons else None)

    @property
    def names(self) -> list[str]:
        """The reference group, and the compared group if there is one."""
        return [self.result.groups[0].name, *([self.comparison.group] if self.comparison else [])]

    @property
    def compared_index(self) -> int:
        return [group.name for group in self.result.groups].index(self.names[-1])

    def load_all_headings(self) -> "SummaryPage":
        return SummaryPage(self.summary, load_full_result(self.summary), self.compared)

    @property
    def query_string(self) -> str:
        """Keeps the compared group in a link to another tab."""
        return f"?{urlencode({'compare': self.compared})}" if self.compared else ""

    @cached_property
    def tables(self) -> SummaryTables:
        return SummaryTables(self.result, self.comparison, self.build_link)

    @cached_property
    def _citations_url(self) -> str:
        return reverse("summaries:citations", args=[self.summary.pk])

    def build_link(self, **filters: object) -> str:
        return f"{self._citations_url}?{urlencode(filters)}"

    def list_findings(self) -> list[tuple[sentences.Finding, str]]:
        """Return each finding with the URL of its citations."""
        findings = sentences.list_findings(self.result, self.comparison) if self.comparison else []
        return [
            (each, each.row_key and self.build_link(group=self.names[1], row=each.row_key))
            for each in findings
        ]

    def list_group_figures(self) -> list[tuple[Group, float | None, str]]:
        """Return each group with its median number of headings and the URL of its citations."""
        values = self.result.index_rows()["headings"].values
        return [
            (
                group,
                (values[group.name].quartiles or [None] * 3)[1],
                self.build_link(group=group.name),
            )
            for group in self.result.groups
        ]

    def describe_overlap(self) -> str:
        return sentences.describe_overlap(self.result, self.comparison) if self.comparison else ""


def build_summary_context(summary: Summary, compared: str = "") -> dict[str, Any]:
    """Return the context of summaries/_state.html. `shown` is None if there is nothing to show."""
    result = summary.get_result()
    shown = SummaryPage(summary, result, compared) if result and result.groups else None
    return {
        "summary": summary,
        "shown": shown,
        "summary_is_stale": summary.is_stale(read_summary_versions(summary)),
    }


def build_default_context() -> dict[str, Any]:
    """Return the context of the default summary, after queueing its update if one is due."""
    summary = actions.get_or_create_default_summary()
    job = actions.request_update_if_stale(summary)
    return build_summary_context(Summary.objects.get(pk=summary.pk)) | {"summary_job": job}
