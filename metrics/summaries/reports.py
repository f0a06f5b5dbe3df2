"""The reports of a summary and of a summary by journal. They show no citation."""

from dataclasses import replace

from metrics.scoring.profiles import MIN_ARTICLES, MIN_ISSUES
from metrics.summaries import methods, tables
from metrics.summaries.charts import build_trend_chart
from metrics.summaries.indexing import sentences
from metrics.summaries.indexing.tables import SummaryTables
from metrics.summaries.indexing.types import GroupComparison, IndexingSummary
from metrics.summaries.models import Profile
from metrics.summaries.pages import SummaryPage
from mtifl_eval.citations.queries import get_stored_citations
from mtifl_eval.core.text import format_count
from mtifl_eval.reporting.credits import Paper
from mtifl_eval.reporting.report import Report, Section

MAX_LISTED_TERMS = 15
MAX_LISTED_JOURNALS = 10
OUT_OF_DATE = "Out of date: the data or settings have changed since this was computed."


def build_summary_report(shown: SummaryPage, is_stale: bool) -> Report:
    summary, result, comparison = shown.summary, shown.result, shown.comparison
    definition, inputs = summary.get_computed_definition(), summary.get_inputs()
    builder = SummaryTables(result, comparison)
    terms = {
        kind: builder.build_terms(kind)
        for kind in ("check_tag", "chosen", "publication_type", "rule")
    }
    types = terms["publication_type"]
    terms["publication_type"] = replace(
        types, rows=types.rows[:MAX_LISTED_TERMS], total=len(types.rows)
    )
    trend = build_trend_chart(result, result.rows[0], builder.link)
    sections = [
        Section("Terms per citation", [builder.build_measures(), trend]),
        Section("Check tags", [terms["check_tag"]] if terms["check_tag"].rows else []),
    ]
    headings = [terms["chosen"]] if terms["chosen"].rows else []
    cautions = [OUT_OF_DATE] if is_stale else []
    if comparison:
        findings = _list_finding_texts(result, comparison)
        cautions.append(
            f"{shown.describe_overlap()} A difference does not say which group is right."
        )
        basis, rows = builder.get_default_basis(), slice(MAX_LISTED_TERMS)
        headings += [builder.build_headings(basis, each, rows) for each in (False, True)]
    else:
        findings = [f"There is only one group, “{shown.names[0]}”, so nothing was compared."]
    other_terms = [terms[kind] for kind in ("publication_type", "rule") if terms[kind].rows]
    sections += [Section("Headings", headings), Section("Publication types and rules", other_terms)]
    sections += [
        Section(
            f"{other.group} against {shown.names[0]}",
            [*_list_finding_texts(result, other), sentences.describe_overlap(result, other)],
        )
        for other in result.comparisons
        if other is not comparison
    ]
    return Report(
        title=summary.name,
        kind="How groups of citations were indexed with MeSH",
        computed_at=summary.updated_at,
        findings=findings,
        methods=methods.list_paragraphs(result, comparison, definition, inputs),
        counts=methods.list_counts(result, definition, inputs),
        sections=[section for section in sections if section.content],
        cautions=[*cautions, *result.notes],
    )


def _list_finding_texts(result: IndexingSummary, comparison: GroupComparison) -> list[str]:
    findings = sentences.list_findings(result, comparison)
    return [f"{each.statement} {each.evidence}".strip() for each in findings]


def build_profile_report(profile: Profile, is_stale: bool) -> Report:
    """`profile` must have at least one journal."""
    results, labels = profile.journals.values_list("result", flat=True), profile.labels
    journal_count, tested_count = results.count(), results.filter(is_tested=True).count()
    journals = list(results[:MAX_LISTED_JOURNALS])
    builder = tables.ProfileTables(journals, labels)
    scope = f"The first {len(journals)} of the {journal_count:,} journals, in order of rank."
    # An out-of-date result was selected from other citations than those stored now.
    counts = [] if is_stale else [("Citations imported", get_stored_citations().count())]
    for label, group in zip(labels, profile.citation_counts, strict=True):
        counts.append((f"{label}: citations selected", sum(group.values())))
        counts += [
            (f"Left out: {reason}", group[key])
            for key, reason in tables.OMISSION_REASONS.items()
            if group[key]
        ]
        counts.append((f"{label}: citations counted", group["citations"]))
    return Report(
        title=profile.name,
        kind="How two groups of citations were indexed, journal by journal",
        computed_at=profile.updated_at,
        findings=[tables.describe_top_journal(journals[0], labels, tested_count)],
        methods=_describe_profile_methods(profile, journal_count, tested_count),
        counts=counts,
        sections=[
            Section(
                "Journals",
                [
                    scope if journal_count > len(journals) else None,
                    builder.build_ranking(),
                    *builder.build_charts(),
                ],
            ),
            Section("Averages and tests", builder.build_statistics()),
        ],
        cautions=[OUT_OF_DATE] if is_stale else [],
        papers=[Paper.ROY],
    )


def _describe_profile_methods(profile: Profile, journal_count: int, tested_count: int) -> list[str]:
    first, second = (
        f"“{label}” ({group.describe(is_complete=True)}; n = {counts['citations']:,})"
        for label, group, counts in zip(
            profile.labels, profile.groups, profile.citation_counts, strict=True
        )
    )
    sample = f", within the sample “{profile.sample}”" if profile.sample else ""
    return [
        f"We compared the MeSH indexing of two groups of citations{sample}: {first} and {second}. "
        "Citations with no heading or no journal were left out. In each of "
        f"{format_count(journal_count, 'journal')}, we counted the articles, headings, major "
        "topics, substances and SCRs of each issue, as each record had them. "
        f"{methods.TERM_DEFINITIONS} Substances were all registry number lines. An issue comprised "
        "its imported articles only.",
        "Within each journal, the groups were compared with Student's two-tailed t-test, with each "
        "issue as one value, on both totals per issue and means per article. The "
        f"{format_count(tested_count, 'journal')} in which each group had at least {MIN_ARTICLES} "
        f"articles in at least {MIN_ISSUES} issues, with some variation, were ranked by the "
        "smaller p-value for headings or major topics per article. The tables' p-values were not "
        "adjusted; the first journal was reported as differing only if its p-value passed 0.05 "
        "with Bonferroni's correction for two tests in each ranked journal.",
    ]
