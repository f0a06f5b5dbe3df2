"""The results of a grading: each system's graded scores, and paired tests between systems.

Invariant: only citations whose gradable terms all have a grade are scored or listed. The results
therefore never show the source of a term that a later grading could ask about.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from django.db.models import QuerySet

from metrics.review_results.charts import (
    build_rate_chart,
    build_stacked_shares_spec,
    describe_shares,
)
from metrics.review_results.lists import link_citation, truncate_table
from metrics.review_results.results import KeyFigure, ReviewResults
from metrics.stats.intervals import Estimate
from mtifl_eval.core.text import format_count
from mtifl_eval.mesh.queries import load_current_vocabulary
from mtifl_eval.mesh.resolution import TermKeyResolver
from mtifl_eval.reporting.charts import BLUE, ORANGE, RED, SKY, Chart
from mtifl_eval.reporting.numbers import Format, format_percent, format_value
from mtifl_eval.reporting.report import Section
from mtifl_eval.reporting.tables import Column, Table
from surveys.review import grades
from surveys.review.grades import GradedTerm
from surveys.review.models import Review, ReviewItem
from surveys.review.pooling import list_gradable_terms
from surveys.review.reasons import GRADES
from surveys.review.terms import PooledTerm

if TYPE_CHECKING:
    from metrics.scoring.report_types import GradedSystemsReport, SystemTest

MEASURE_LABELS = {"f1": "F1", "precision": "Precision", "recall": "Recall"}
REFERENCE_LABEL = "Reference"
EXPORT_COLUMNS = ("doc_id", "label_id", "grade")  # the layout that the Python API reads


class GradedCitation(NamedTuple):
    item: ReviewItem
    grades: dict[str, GradedTerm]  # by the key in `item.pool`


def load_graded_citations(review: Review, items: QuerySet[ReviewItem]) -> list[GradedCitation]:
    """Return those of `items` that `review` and earlier gradings have fully graded, by PMID."""
    rows = list(items.only("review_id", "citation_id", "encoded_pool").order_by("citation_id"))
    graded_terms = grades.load_graded_terms((row.citation_id for row in rows), review)
    resolver, citations = TermKeyResolver(load_current_vocabulary()), []
    for item in rows:
        terms = list_gradable_terms(item.pool, review.grading_design)
        matches = grades.match_grades(terms, graded_terms.get(item.citation_id, []), resolver)
        by_key = {term.key: it for term, it in zip(terms, matches, strict=True) if it}
        if len(by_key) == len(terms):
            citations.append(GradedCitation(item, by_key))
    return citations


def score_systems(
    review: Review, citations: Sequence[GradedCitation], *, uses_grades: bool = True
) -> "GradedSystemsReport":
    from metrics.scoring.weighting import score_graded_systems

    pools = {item.citation_id: item.pool for item, _ in citations}
    systems = {
        name: {
            pmid: [it.term.key for it in pool if index in it.system_indexes]
            for pmid, pool in pools.items()
        }
        for index, name in enumerate(review.grading_design.systems)
    }
    reference = {
        pmid: [it.term.key for it in pool if it.is_reference] for pmid, pool in pools.items()
    }
    grades_by_key = {(pmid, key): grade for pmid, key, grade in iter_grades(citations)}
    return score_graded_systems(systems, reference, grades_by_key if uses_grades else {})


def iter_grades(citations: Sequence[GradedCitation]) -> Iterator[tuple[int, str, int]]:
    """Yield the PMID, term key and grade of each graded term."""
    for item, graded_terms in citations:
        for key, graded in graded_terms.items():
            yield item.citation_id, key, graded.grade


def _select_representative(review: Review, citations: list[GradedCitation]) -> list[GradedCitation]:
    """Keep the same share of the citations with nothing to grade as is finished of the others.

    Citations with nothing to grade are complete from the start, and are those on which the systems
    add no term, so they would bias the scores of an unfinished grading. Item ids are shuffled.
    """
    judged_ids = set(review.items.filter_judged().values_list("pk", flat=True))
    finished = [it for it in citations if it.item.pk in judged_ids]
    if len(finished) == len(judged_ids):
        return citations
    others = sorted(
        (it for it in citations if it.item.pk not in judged_ids), key=lambda it: it.item.pk
    )
    return finished + others[: round(len(others) * len(finished) / len(judged_ids))]


def build_results(review: Review) -> ReviewResults | None:
    """Return the results, or None if no citation can be scored yet."""
    citations = _select_representative(review, load_graded_citations(review, review.items.all()))
    if not citations:
        return None
    graded = score_systems(review, citations)
    plain = score_systems(review, citations, uses_grades=False)["systems"]
    ranking = sorted(graded["systems"], key=lambda name: -(graded["systems"][name]["f1"] or 0))
    scores = {
        name: {
            measure: _get_estimate(graded["systems"][name], measure) for measure in MEASURE_LABELS
        }
        for name in ranking
    }
    plain_f1s = {name: plain[name]["f1"] for name in ranking}
    best_name, best_scores = ranking[0], scores[ranking[0]]
    tied_count = sum(it["f1"].value == best_scores["f1"].value for it in scores.values())
    rank = "the highest graded F1," if tied_count == 1 < len(ranking) else "a graded F1 of"
    tests = [_orient_test(test, ranking) for test in graded["tests"]]
    lead_tests = [it for it in tests if [it["first"], it["second"]] == ranking[:2]]
    f1_rows = [(name, it["f1"]) for name, it in scores.items()]
    chart = build_rate_chart("graded-f1", "Graded F1 by system", f1_rows, "Graded F1")
    prefix = f"{best_name}: graded" if len(ranking) > 1 else "Graded"
    return ReviewResults(
        citation_count=len(citations),
        unsettled_count=sum(it.is_unsettled for _, terms in citations for it in terms.values()),
        findings=[
            f"{best_name} has {rank} {format_percent(best_scores['f1'])}, against "
            f"{format_percent(plain_f1s[best_name])} without grades.",
            *(_describe_test(test) for test in lead_tests if test["measure"] == "f1"),
        ],
        figures=[
            KeyFigure.from_share(f"{prefix} {measure.replace('f1', 'F1')}", estimate)
            for measure, estimate in best_scores.items()
        ],
        charts=[chart] * (len(ranking) > 1) + _build_grades_charts(review, citations),
        tables=[_build_scores_table(scores, plain_f1s)],
        details=[Section("Tests between systems", [_build_tests_table(tests)] if tests else [])],
    )


def _build_scores_table(
    scores: Mapping[str, Mapping[str, Estimate]], plain_f1s: Mapping[str, float | None]
) -> Table:
    columns = [Column(it, Format.PERCENT, has_interval=True) for it in MEASURE_LABELS.values()]
    return Table(
        "graded-scores",
        "Graded scores",
        ["System", *columns, Column("F1 without grades", Format.PERCENT)],
        [[name, *estimates.values(), plain_f1s[name]] for name, estimates in scores.items()],
        "A term in the reference earns 1, and any other its grade divided by 3.",
    )


def _get_estimate(summary: Mapping[str, Any], measure: str) -> Estimate:
    return Estimate(summary[measure], None, *(summary["intervals"].get(measure) or (None, None)))


def _orient_test(test: "SystemTest", ranking: list[str]) -> "SystemTest":
    """Return `test` with the system that is earlier in `ranking` as its first."""
    if ranking.index(test["first"]) < ranking.index(test["second"]):
        return test

    def negate(value: float | None) -> float | None:
        return value and -value

    return test | {
        "first": test["second"],
        "second": test["first"],
        "difference": negate(test["difference"]),
        "t": negate(test["t"]),
        "low": negate(test["high"]),
        "high": negate(test["low"]),
    }


def _get_difference(test: "SystemTest") -> Estimate:
    return Estimate(test["difference"], test["se"], test["low"], test["high"])


def _describe_test(test: "SystemTest") -> str:
    if not test["difference"]:
        return f"{test['second']} has the same F1."
    difference = format_value(_get_difference(test), Format.POINTS)
    sentence = f"It leads {test['second']} by {difference} points"
    if test["p"] is None:
        return f"{sentence}. These citations are too few or too alike for a test."
    p_value = format_value(test["p"], Format.P_VALUE)
    verdict = "more than chance would explain" if test["p"] < 0.05 else "which could be chance"
    return f"{sentence}, {verdict} (p {'' if p_value[0] == '<' else '= '}{p_value})."


def _build_tests_table(tests: Sequence["SystemTest"]) -> Table:
    rows = [
        [f"{it['first']} − {it['second']}", label, _get_difference(it), it["p"]]
        for measure, label in MEASURE_LABELS.items()
        for it in tests
        if it["measure"] == measure
    ]
    columns: list[Column | str] = [
        "Systems",
        "Measure",
        Column("Difference", Format.POINTS, has_interval=True),
        Column("p", Format.P_VALUE),
    ]
    note = "In percentage points, paired by citation. No p is adjusted for the other comparisons."
    return Table("graded-tests", "Differences between systems", columns, rows, note)


def _list_sources(review: Review, pooled: PooledTerm) -> list[str]:
    names = [review.grading_design.systems[index] for index in pooled.system_indexes]
    return [REFERENCE_LABEL] * pooled.is_reference + names


def _build_grades_charts(review: Review, citations: Sequence[GradedCitation]) -> list[Chart]:
    """Return a chart of the share of each grade by source, or none if no term has a grade."""
    design = review.grading_design
    counts = [[0] * len(GRADES) for _ in range(len(design.systems) + 1)]  # the reference is last
    for item, graded_terms in citations:
        for pooled in item.pool:
            if graded := graded_terms.get(pooled.term.key):
                for index in (-1,) if pooled.is_reference else pooled.system_indexes:
                    counts[index][graded.grade] += 1
    rows: list[list[Any]] = [
        [name, sum(row), *(count / sum(row) for count in row)]
        for name, row in zip((*design.systems, REFERENCE_LABEL), counts, strict=True)
        if sum(row)
    ]
    columns = [
        Column("Terms", Format.COUNT),
        *(Column(f"Grade {it.code}", Format.PERCENT) for it in GRADES),
    ]
    table = Table("grade-shares", "Grades given", ["Source", *columns], rows)
    labels = [f"{grade.code} {grade.label}" for grade in GRADES]
    shares = [(name, dict(zip(labels, values, strict=True))) for name, _, *values in rows]
    if not shares:
        return []
    alt = " ".join(f"{name}: {describe_shares(values)}." for name, values in shares)
    note = "A system’s bar counts its terms outside the reference."
    spec = build_stacked_shares_spec(shares, (RED, ORANGE, SKY, BLUE))
    return [Chart("grades-chart", table.title, spec, alt, note, table)]


def build_terms_table(review: Review, citations: Sequence[GradedCitation]) -> Table:
    rows = [
        [link, it.term.name, graded.grade, ", ".join(_list_sources(review, it))]
        for item, graded_terms in citations
        for link in [link_citation(item)]
        for it in item.pool
        if (graded := graded_terms.get(it.term.key))
    ]
    title = (
        f"{format_count(len(rows), 'graded term')} on {format_count(len(citations), 'citation')}"
    )
    columns: list[Column | str] = ["PMID", "Term", Column("Grade", Format.COUNT), "From"]
    return truncate_table(
        Table("citations", title, columns, rows, empty="No citation has been fully graded.")
    )
