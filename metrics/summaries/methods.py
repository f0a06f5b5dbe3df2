"""The methods paragraphs and the counts of a summary's report. See docs/methods/summaries.md."""

from collections.abc import Iterable, Iterator

from metrics.stats.intervals import MIN_CITATIONS_FOR_INTERVAL
from metrics.summaries.definitions import Definition
from metrics.summaries.indexing.grouping import MAX_GROUPS, MIN_UNKNOWN_SHARE, UNKNOWN_METHOD
from metrics.summaries.indexing.types import (
    FALSE_DISCOVERY_RATE,
    MIN_HEADING_USES,
    MIN_SHARED_CITATIONS,
    GroupComparison,
    IndexingSummary,
)
from metrics.summaries.inputs import SummaryInputs
from mtifl_eval.citations.provenance import format_long_date
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core.text import format_count
from mtifl_eval.reporting.numbers import format_percent

TERM_DEFINITIONS = (
    "Headings included check tags. A major topic was a heading with a star on itself or on any of "
    "its subheadings. Supplementary concept records (SCRs) excluded chemical descriptors."
)


def list_counts(
    result: IndexingSummary, definition: Definition, inputs: SummaryInputs | None
) -> list[tuple[str, int]]:
    """Account for every imported record. Each subtotal is the one before, less what is left out."""
    groups = [(f"In the group {group.name}", group.citations) for group in result.groups]
    if not inputs:
        return groups
    remaining = inputs.citation_count - inputs.withdrawn_count - inputs.summarized_count
    if not definition.build_grouping():
        # A citation can be selected for several groups, so the reasons cannot be told apart.
        omitted = {"in no group, or not indexed with MeSH": remaining}
    elif definition.scope == Selection():
        omitted = {"not indexed with MeSH": remaining - result.ungrouped}
    else:
        unselected_count = remaining - result.not_indexed - result.ungrouped
        omitted = {"not selected": unselected_count, "not indexed with MeSH": result.not_indexed}
    if definition.build_grouping():
        omitted["in no group"] = result.ungrouped
    repeated_count = inputs.record_count - inputs.skipped_count - inputs.citation_count

    def list_omissions(counts: dict[str, int]) -> list[tuple[str, int]]:
        return [(f"Left out: {reason}", count) for reason, count in counts.items() if count]

    overlap_count = sum(count for _, count in groups) - inputs.summarized_count
    return [
        ("Records imported", inputs.record_count),
        *list_omissions(
            {
                "not readable as a citation": inputs.skipped_count,
                "further records of the same PMID, and deletion notices": repeated_count,
            }
        ),
        ("Distinct citations", inputs.citation_count),
        *list_omissions({"withdrawn from PubMed": inputs.withdrawn_count} | omitted),
        ("Citations summarized", inputs.summarized_count),
        *([("Counted again in a further group", overlap_count)] if overlap_count else []),
        *groups,
    ]


def list_paragraphs(
    result: IndexingSummary,
    comparison: GroupComparison | None,
    definition: Definition,
    inputs: SummaryInputs | None,
) -> list[str]:
    paragraphs = [_describe_data(result, definition, inputs), _describe_measures(inputs)]
    if comparison:
        paragraphs += [_describe_differences(result, comparison), _describe_tests(comparison)]
    return [" ".join(sentences) for sentences in paragraphs]


def _join_words(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def _describe_data(
    result: IndexingSummary, definition: Definition, inputs: SummaryInputs | None
) -> Iterator[str]:
    scope = definition.scope
    if inputs:
        summarized = format_count(inputs.summarized_count, "citation")
        yield f"{inputs.describe()}, and summarized the MeSH indexing of {summarized}."
    if scope != Selection():
        yield f"The selection was: {scope.describe(is_complete=True)}."
    yield (
        f"Each citation counted once in a group, with its {scope.snapshot} indexing, and citations "
        "with no heading were left out."
    )
    basis = {
        "method": "indexing method",
        "period": "year of publication",
        "source": "the source of their terms",
        "query": "search query",
        "label": f"the label “{next(iter(dict(definition.labels)), '')}”",
    }[definition.group_by]
    sizes = _join_words(f"{group.name} (n = {group.citations:,})" for group in result.groups)
    yield f"Citations were grouped by {basis}: {sizes}."
    if definition.group_by == "method":
        yield from _describe_method_groups(result, definition, inputs)
    elif definition.group_by == "query":
        named = definition.get_named_queries().items()
        yield from (f"{name} was “{query}”." for name, query in named if name != query)


def _describe_method_groups(
    result: IndexingSummary, definition: Definition, inputs: SummaryInputs | None
) -> Iterator[str]:
    names = [group.name for group in result.groups]
    if inputs:
        yield from inputs.list_method_rules()
    if UNKNOWN_METHOD in names:
        yield f"The group {UNKNOWN_METHOD} held the records whose method could not be determined."
    elif result.ungrouped and len(names) < MAX_GROUPS:
        yield (
            "Citations of unknown method were left out, being under "
            f"{format_percent(MIN_UNKNOWN_SHARE)} of all."
        )
    if definition.splits_mtix:
        yield (
            "Records do not name the algorithm, so Automated records completed from "
            f"{format_long_date(definition.mtix_date)} were attributed to MTIX."
        )


def _describe_measures(inputs: SummaryInputs | None) -> Iterator[str]:
    yield (
        "For each citation we counted headings, major topics, subheadings and SCRs, and for each "
        "group the share of citations with each heading, publication type and violation of an "
        "indexing rule."
    )
    yield TERM_DEFINITIONS
    yield "A subheading was counted once for each heading that had it."
    if inputs and inputs.vocabulary:
        yield f"Headings were identified by descriptor id, or else by name in {inputs.vocabulary}."
    elif inputs:
        yield "Headings were identified by descriptor id or by name, without a MeSH vocabulary."
    yield "Quartiles were interpolated linearly."


def _describe_differences(result: IndexingSummary, comparison: GroupComparison) -> Iterator[str]:
    reference = result.groups[0].name
    yield (
        f"We compared {comparison.group} with {reference}, treating citations and groups as "
        "independent. Differences of means had Welch's 95% intervals, given "
        f"{MIN_CITATIONS_FOR_INTERVAL} citations in each group, and differences of proportions had "
        "Newcombe's hybrid score 95% intervals."
    )
    if others := [each.group for each in result.comparisons if each is not comparison]:
        yield (
            f"{_join_words(others)} {'were' if others[1:] else 'was'} compared with {reference} "
            f"by the same rules; the details that follow are for {comparison.group}."
        )
    if not (shared := comparison.shared):
        yield (
            "Differences were not adjusted for journal or year, because a group had fewer than "
            f"{MIN_SHARED_CITATIONS} citations in the years that both groups had."
        )
        return
    if not shared.by_journal:
        yield (
            f"A group had fewer than {MIN_SHARED_CITATIONS} citations in the journals and years "
            "that both groups had, so differences were not adjusted for journal."
        )
    yield (
        f"To adjust for {'journal and ' if shared.by_journal else ''}year of publication, we "
        f"repeated the comparison within the {format_count(shared.strata, 'stratum', 'strata')} "
        f"(each one year{' of one journal' if shared.by_journal else ''}) that had both groups, "
        f"with {shared.citations:,} {comparison.group} and {shared.reference_citations:,} "
        f"{reference} citations, using Mantel–Haenszel weights and Kish's effective sample sizes."
    )


def _describe_tests(comparison: GroupComparison) -> Iterator[str]:
    tested = comparison.tested_headings
    counts = f"{tested['overall']:,} over all citations"
    if "shared" in tested:
        counts += f", and {tested['shared']:,} within strata"
    yield (
        f"Each heading other than a check tag that the two groups used at least {MIN_HEADING_USES} "
        f"times ({counts}) was tested with an exact conditional test, which for one stratum is "
        "Fisher's; the two-sided p-value was twice the smaller tail. The Mantel–Haenszel test with "
        "a continuity correction replaced it where the count's variance was at least 100 or the "
        "count was within about one standard deviation of its expectation."
    )
    yield (
        "The Benjamini–Hochberg procedure controlled the false discovery rate at "
        f"{FALSE_DISCOVERY_RATE * 100:g}%, separately for headings and for the family of check "
        "tags, publication types and rules"
        f"{', and separately overall and within strata' if 'shared' in tested else ''}. Intervals "
        "were not adjusted for multiplicity."
    )
