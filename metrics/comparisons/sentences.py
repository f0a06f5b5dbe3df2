"""Describes results in sentences, for headlines on pages and in the terminal."""

from collections.abc import Sequence

from metrics.comparisons.system_tables import format_cut_off
from metrics.comparisons.tables import get_interval
from metrics.scoring.exclusions import EXCLUSION_REASONS
from metrics.scoring.names import HUMAN_CONSISTENCY, MAIN_REMOVAL_GROUPS
from metrics.scoring.report_types import (
    ErrorAnalysis,
    GroupSummary,
    PooledSummary,
    ReasonSummary,
    Report,
    SystemsReport,
)
from metrics.scoring.summaries import list_removal_shares
from metrics.stats.measures import divide_or_none
from mtifl_eval.core.text import format_count
from mtifl_eval.reporting.numbers import Format, format_percent, format_value


def _format_f1(level: PooledSummary) -> str:
    return format_percent(get_interval(level, "f1"))


def describe_scores(count: int, level: PooledSummary) -> str:
    citations = format_count(count, "citation")
    if not level["suggested"]:
        return f"On {citations}, no heading was suggested."
    return (
        f"On {citations}, {format_percent(level['precision'])} of the suggested headings were "
        f"retained, and they make up {format_percent(level['recall'])} of the reference. "
        f"F1 is {_format_f1(level)}."
    )


def describe_changed(summary: Report) -> str:
    total = format_count(summary["citations"], "citation")
    text = f"A heading was removed or added on {summary['changed_citations']:,} of the {total}."
    return f"{text} {describe_auto_mapped(summary)}".strip()


def describe_auto_mapped(summary: Report) -> str:
    if not (mapped := summary["auto_mapped"])["added"]:
        return ""
    level = summary["levels"]["heading"]
    recall = divide_or_none(level["retained"], level["final"] - mapped["added"])
    return (
        f"NLM's automatic mapping (AutoHM) accounts for {mapped['added']:,} of the "
        f"{format_count(level['added'], 'added heading')}, and is the only change on "
        f"{format_count(mapped['citations'], 'citation')}. The scores include these additions; "
        f"without them, recall is {format_percent(recall)}."
    )


def describe_extremes(groups: Sequence[GroupSummary], min_citations: int) -> str:
    """`groups` holds the groups with the lowest and highest F1, or is empty."""
    if not groups or groups[0] == groups[1]:
        return ""
    low, high = groups
    return (
        f"Among those with {min_citations} citations or more, F1 is lowest in {low['name']}, at "
        f"{_format_f1(low)}, and highest in {high['name']}, at {_format_f1(high)}."
    )


def describe_reasons(summary: ReasonSummary) -> str:
    """Return an empty string without a vocabulary, or if no heading was removed."""
    if not (total := sum((summary["deleted"] or {}).values())):
        return ""
    *parts, last = (
        f"{format_percent(share.value)} {'were ' * (index == 0)}{share.label.lower()}"
        for index, share in enumerate(list_removal_shares(summary))
        if share.key in MAIN_REMOVAL_GROUPS
    )
    return f"Of {format_count(total, 'removed heading')}, {', '.join(parts)} and {last}."


def describe_top_errors(summary: ErrorAnalysis) -> str:
    top = [("removed", row["name"], row["removed"]) for row in summary["most_removed"][:1]]
    top += [("added", row["name"], row["added"]) for row in summary["most_missed"][:1]]
    parts = [
        f"The heading most often {change} is {name} ({format_count(count, 'citation')})."
        for change, name, count in top
    ]
    return " ".join(parts) or "No heading was removed or added."


def describe_bulk_change(summary: ErrorAnalysis) -> str:
    if not (bulk := summary["bulk_change"]):
        return ""
    if swap := bulk.get("swap"):
        subject = f"One swap, {swap['deleted']} for {swap['added']},"
    else:
        subject = f"One heading, {bulk['heading']['name']},"
    return (
        f"{subject} accounts for {bulk['changes']:,} of the {bulk['of']:,} changes. That is what a "
        "bulk correction looks like, so these scores may say little about the rest of the indexing."
    )


def describe_consistency(summary: Report) -> str:
    return (
        f"The two sides agree on {format_percent(summary['levels']['heading']['hooper'])} of a "
        "citation's headings, on average. Two people indexing independently agreed on "
        f"{format_percent(HUMAN_CONSISTENCY['heading'])}."
    )


def describe_best_cut_off(summary: Report) -> str:
    """Return an empty string unless a threshold would raise F1."""
    if not (ranking := summary["ranking"]):
        return ""
    best, f1 = ranking["best_cut_off"], summary["levels"]["heading"]["f1"]
    if (best["f1"] or 0) <= (f1 or 0) or format_percent(best["f1"]) == format_percent(f1):
        return ""
    return (
        f"A threshold of {format_cut_off(best['cut_off'])} would raise F1 from "
        f"{format_percent(f1)} to {format_percent(best['f1'])} on these citations."
    )


def describe_systems(result: SystemsReport) -> str:
    if not result["citations"]:
        return (
            "These comparisons share no citation that was scored against the same reference terms."
        )
    best, second, *_ = sorted(
        result["systems"], key=lambda system: -(system["levels"]["heading"]["f1"] or 0)
    )
    [test] = (
        test
        for test in result["tests"]
        if {test["first"], test["second"]} == {best["name"], second["name"]}
        and (test["level"], test["measure"]) == ("heading", "f1")
    )
    count, f1 = format_count(result["citations"], "citation"), _format_f1(best["levels"]["heading"])
    if not test["difference"]:
        return f"On {count}, {best['name']} and {second['name']} tie on heading F1, at {f1}."
    text = f"On {count}, {best['name']} has the highest heading F1, {f1}. "
    points = format_value(abs(test["difference"]), Format.POINTS).removeprefix("+")
    lead = f"Its lead of {'under 0.1' if points == '0.0' else points} points over {second['name']}"
    if test["p"] is None:
        return f"{text}{lead} cannot be tested on these citations."
    verdict = "is more than chance would give" if test["p"] <= 0.05 else "could be chance"
    p = format_value(test["p"], Format.P_VALUE)
    return f"{text}{lead} {verdict} (paired test, p {p if p[0] == '<' else '= ' + p})."


def describe_unshared_citations(result: SystemsReport) -> str:
    counts = [f"{it['left_out']:,} of {it['name']}'s" for it in result["systems"] if it["left_out"]]
    if not (counts and result["citations"]):
        return ""
    return f"Left out, because not every system has them: {'; '.join(counts)}."


def describe_exclusions(summary: Report) -> dict[str, str]:
    counts = summary["left_out"].items()
    return {reason: f"{count:,} {EXCLUSION_REASONS[reason]}" for reason, count in counts if count}


def describe_inputs(summary: Report) -> str:
    """Return the citation counts, MeSH year and check tags of a report, for the terminal."""
    vocabulary = summary["vocabulary"]
    mesh = "none, so no reasons, categories or renames"
    if vocabulary:
        mesh = str(vocabulary["year"] or "year not stated in the file")
    return (
        f"Citations scored: {summary['citations']:,}\n"
        f"Left out: {'; '.join(describe_exclusions(summary).values()) or 'none'}\n"
        f"MeSH: {mesh}\n"
        f"Check tags: {'; '.join(summary['check_tags'].values()) or 'none'}"
    )
