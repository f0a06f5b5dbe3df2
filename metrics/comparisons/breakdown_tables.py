"""Sentences and tables for coverage, kinds of names, weighted scores and breakdowns."""

from collections.abc import Mapping, Sequence
from typing import Any

from metrics.comparisons.system_tables import format_cut_off
from metrics.comparisons.tables import (
    get_interval,
    list_count_columns,
    list_counts,
    list_score_columns,
    list_scores,
)
from metrics.scoring.names import NAME_KINDS
from metrics.scoring.report_types import (
    BandSummary,
    CheckTagSummary,
    Coverage,
    GroupScores,
    NameKindSummary,
    WeightedSummary,
)
from mtifl_eval.core.text import format_count
from mtifl_eval.reporting.numbers import Format, format_percent
from mtifl_eval.reporting.tables import Column, Rows, Table

# The header of `--by heading --csv`, which programs read.
HEADING_CSV_HEADER = (
    "Id",
    "Heading",
    "Suggested",
    "Final",
    "Retained",
    "Precision",
    "Recall",
    "F1",
    "95% from",
    "95% to",
)


def describe_coverage(coverage: Coverage, *, missing_as_empty: bool = False) -> str:
    """Return an empty string if every citation is covered."""
    covered, total = coverage["covered"], coverage["total"]
    if covered == total:
        return ""
    share = 1000 * covered // total / 1000  # rounded down, so that it is never shown as 100%
    treatment = "scored as empty" if missing_as_empty else "left out of the scores"
    return (
        f"Coverage is {format_percent(share)}: the suggestions skip {total - covered:,} of "
        f"{format_count(total, 'citation')}, which {'is' if total - covered == 1 else 'are'} "
        f"{treatment}."
    )


def describe_cut_off(options: Mapping[str, Any]) -> str:
    """`options` has the fields of ScoringOptions. Return an empty string without a cut-off."""
    top_k, threshold = map(options.get, ("top_k", "threshold"))
    if top_k is None and threshold is None:
        return ""
    subject = "headings" if top_k is None else f"each citation's top {top_k:,} headings"
    condition = "" if threshold is None else f" with a score of {format_cut_off(threshold)} or more"
    return f"Only {subject}{condition} are scored."


def build_name_kinds_table(kinds: Mapping[str, NameKindSummary]) -> Table:
    return Table(
        "name-kinds",
        "Exact, synonym and invented names",
        ["Suggested as", Column("Headings", Format.COUNT), Column("Share", Format.PERCENT)],
        [[NAME_KINDS[kind], each["count"], each["share"]] for kind, each in kinds.items()],
        note="A heading that is newer than the vocabulary, or was deleted from it, is not in it.",
    )


def describe_name_kinds(kinds: Mapping[str, NameKindSummary] | None) -> str:
    """Return an empty string if there is no vocabulary, or if every name is exact."""
    if not kinds or not (kinds["synonym"]["count"] or kinds["invented"]["count"]):
        return ""
    exact, synonym, invented = (format_percent(kinds[key]["share"]) for key in NAME_KINDS)
    return (
        f"Of the suggested headings, {exact} are exact, {synonym} are synonyms and "
        f"{invented} are invented (not in the vocabulary)."
    )


def build_weighted_table(title: str, summary: WeightedSummary, note: str = "") -> Table:
    averages = {"Pooled": summary, "Over citations": summary["over_citations"]}
    return Table(
        title.lower().replace(" ", "-"),
        title,
        ["Variant", *list_score_columns()],
        [[label, *list_scores(scores)] for label, scores in averages.items()],
        note=note,
    )


def build_propensity_table(summary: WeightedSummary) -> Table:
    note = "A heading weighs more the rarer it is in the training documents."
    return build_weighted_table("Propensity scored", summary, note)


def build_graded_table(summary: Any) -> Table:
    """`summary` is a GradedSummary, or a StoredGradedSummary for a subset of the citations."""
    note = (
        "A suggested heading that is not in the reference earns its grade / 3. "
        f"Without a grade, and so without credit: {summary['ungraded']:,}."
    )
    if "unweighted" in summary:
        note = (
            f"On the {format_count(summary['citations'], 'citation')} with grades, where pooled "
            f"F1 without credit is {format_percent(summary['unweighted']['f1'])}. {note}"
        )
    return build_weighted_table("Graded", summary, note)


def build_group_table(kind: str, groups: Sequence[GroupScores]) -> Table:
    label = "publication type" if kind == "publication_type" else kind
    return Table(
        f"counts-by-{kind}",
        f"Scores by {label}",
        [
            label[:1].upper() + label[1:],
            Column("Citations", Format.COUNT),
            *list_count_columns("final"),
            *list_score_columns(),
        ],
        [[group["name"], group["citations"], *_build_result_cells(group)] for group in groups],
        note="A citation counts in each of its groups.",
    )


def build_frequency_table(bands: Sequence[BandSummary], *, is_training: bool = False) -> Table:
    source = "training documents" if is_training else "scored citations' reference terms"
    return Table(
        "counts-by-frequency",
        "Scores by frequency of the heading",
        [
            "Frequency",
            Column("Headings", Format.COUNT),
            *list_count_columns("final"),
            *list_score_columns(),
        ],
        [[band["name"], band["headings"], *_build_result_cells(band)] for band in bands],
        note=f"Frequency is counted in the {source}.",
    )


def build_complete_heading_table(headings: Sequence[CheckTagSummary]) -> Table:
    return Table(
        "counts-by-heading",
        "Every heading",
        ["Id", "Heading", *list_count_columns("removed", "added"), *list_score_columns()],
        [[heading["key"], heading["name"], *_build_result_cells(heading)] for heading in headings],
    )


def iter_heading_csv_rows(headings: Sequence[CheckTagSummary]) -> Rows:
    yield HEADING_CSV_HEADER
    for each in headings:
        values = (
            *list_counts(each)[:3],
            each["precision"],
            each["recall"],
            *get_interval(each, "f1"),
        )
        yield each["key"], each["name"], *values


def _build_result_cells(summary: Any) -> list[Any]:
    return [*list_counts(summary), *list_scores(summary)]
