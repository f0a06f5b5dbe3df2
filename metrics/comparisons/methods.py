"""The methods paragraphs of reports. docs/methods/scoring.md defines what they describe."""

from collections.abc import Collection

from metrics.comparisons.models import Comparison
from metrics.comparisons.references import can_include_automated
from metrics.comparisons.system_tables import format_cut_off
from metrics.scoring.report_types import Report
from metrics.stats.intervals import MIN_CITATIONS_FOR_INTERVAL
from mtifl_eval.core.text import format_count

MEASURES_TEXT = (
    "A heading was counted as retained if it was both suggested and in the reference, as removed "
    "if it was only suggested, and as added if it was only in the reference. Counts were pooled "
    "over citations. Precision was the retained share of the suggested headings, recall the "
    "retained share of the reference headings, and F1 their harmonic mean. Other kinds of terms "
    "were scored in the same way if both sides provided them. Consistency was Hooper's measure, "
    "averaged over citations."
)
INTERVALS_TEXT = (
    "The citation was the sampling unit. The 95% confidence interval of a pooled share was "
    "computed by the delta method for a ratio, on the logit scale, with Student's t distribution; "
    "that of a mean over citations was Student's t interval. An interval was omitted for fewer "
    f"than {MIN_CITATIONS_FOR_INTERVAL} citations, or if they did not vary."
)
REASONS_TEXT = (
    "Removed headings were classified by their position in the MeSH tree, after Roy (2012). Check "
    "tags and headings outside the tree were counted apart. Any other heading was too narrow if "
    "it lay under a reference heading and too broad if it lay above one; if both held, added "
    "headings took precedence over retained ones, and then too narrow over too broad. The rest "
    "were related if they shared a top-level category with a reference heading, and otherwise "
    "unrelated. The reference's check tags took no part in this. A major topic that had not been "
    "suggested was classified by the nearest suggested heading above or under it."
)


def _describe_sides(comparison: Comparison) -> str:
    suggested, reference = (side.describe(is_complete=True) for side in comparison.sides)
    return (
        f"Suggested terms ({suggested}) were compared with reference terms "
        f"({reference}) for the same citations, paired by PMID."
    )


def _list_rules(comparison: Comparison) -> list[str]:
    """Return a sentence for each scoring option and the vocabulary of `comparison`."""
    options, release, rules = comparison.options, comparison.release, []
    if comparison.sample:
        rules.append(f"Only the citations of the sample “{comparison.sample}” were considered.")
    if can_include_automated(comparison.sides[1]):
        rules.append("The reference could include records that were indexed automatically.")
    if options.top_k is not None:
        rules.append(f"Each citation's suggestions were limited to the top {options.top_k:,}.")
    if options.threshold is not None:
        threshold = format_cut_off(options.threshold)
        rules.append(f"Only suggestions with a score of {threshold} or more were scored.")
    treatment = "as were those without a record of suggestions"
    if options.missing_as_empty:
        treatment = "and those without a record of suggestions were scored as empty"
    matching = "by id, or else by name in any letter case, without a vocabulary"
    if release:
        matching = f"by descriptor id, with names resolved through the entry terms of {release}"
    return [
        *rules,
        f"Citations without reference headings were left out, {treatment}.",
        f"Headings were matched {matching}.",
        f"Check tags (a list of {len(comparison.check_tags):,}) were scored as headings.",
    ]


def describe_design(comparison: Comparison, omitted_rules: Collection[str] = ()) -> str:
    """Return the sides, vocabulary and scoring options of `comparison`."""
    rules = [rule for rule in _list_rules(comparison) if rule not in omitted_rules]
    return " ".join([_describe_sides(comparison), *rules])


def list_comparison_methods(comparison: Comparison, summary: Report) -> list[str]:
    count = format_count(summary["citations"], "citation was", "citations were")
    design = f"{describe_design(comparison)} In all, {count} scored."
    paragraphs = [design, f"{MEASURES_TEXT} {INTERVALS_TEXT}"]
    return paragraphs if summary["deleted"] is None else [*paragraphs, REASONS_TEXT]


def list_side_by_side_methods(systems: dict[str, Comparison], citation_count: int) -> list[str]:
    """`systems` maps each system's name to its comparison."""
    first_rules, *other_rules = map(_list_rules, systems.values())
    shared_rules = [rule for rule in first_rules if all(rule in each for each in other_rules)]
    return [
        f"The suggestions of {len(systems)} systems were compared on the "
        f"{format_count(citation_count, 'citation')} that all of them had been scored on against "
        f"the same reference terms. {' '.join(shared_rules)}".strip(),
        *(f"{name}: {describe_design(each, shared_rules)}" for name, each in systems.items()),
        f"{MEASURES_TEXT} F3 weighted recall nine times as much as precision. {INTERVALS_TEXT}",
        "Each pair of systems was compared by a paired t test on the linearized per-citation "
        "residuals of their pooled measures. The p-values were two-sided, and were not adjusted "
        "for multiple tests. Each system was compared with the baseline on the citations that "
        "those two shared.",
    ]
