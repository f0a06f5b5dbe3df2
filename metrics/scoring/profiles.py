"""Journal profiles: the numbers of terms in two groups of citations, by journal and issue.

These are Roy's (2012) Tables 1 and 2, Figure 2 and Appendix A. They need no first line.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from metrics.scoring import grouping
from metrics.scoring.names import format_issue
from metrics.stats.measures import divide_or_none
from metrics.stats.ttest import run_student_t_test
from mtifl_eval.citations.formats.records import Terms
from mtifl_eval.citations.journal_index import JournalIndex
from mtifl_eval.citations.term_spool import AnyRecord

# Roy's "SCR" counted every registry number line, so it is "substances" here.
TERM_LABELS = {"mesh": "Headings", "im": "Major topics", "substances": "Substances", "scrs": "SCRs"}
COUNT_LABELS = {"articles": "Articles", **TERM_LABELS}

# A journal is ranked by its tests only if each group has this many. A mean of fewer is unstable.
MIN_ARTICLES = 10
MIN_ISSUES = 2

JournalProfile = dict[str, Any]


class Article(NamedTuple):
    journal: str  # any unique key
    issue: str
    terms: Terms | None


def count_terms(terms: Terms) -> tuple[int, int, int, int]:
    """Return one article's count for each key of TERM_LABELS."""
    major = sum(heading.major for heading in terms.headings)
    return len(terms.headings), major, len(terms.substances), len(terms.scrs)


class IssueTotals(msgspec.Struct):
    issue: str
    articles: int = 0
    mesh: int = 0
    im: int = 0
    substances: int = 0
    scrs: int = 0
    mesh_squares: int = 0
    im_squares: int = 0

    def add(self, mesh: int, im: int, substances: int, scrs: int) -> None:
        self.articles += 1
        self.mesh += mesh
        self.im += im
        self.substances += substances
        self.scrs += scrs
        self.mesh_squares += mesh * mesh
        self.im_squares += im * im

    def summarize(self) -> dict[str, Any]:
        """Return a row of Appendix A."""
        return {
            "issue": self.issue,
            **{name: getattr(self, name) for name in COUNT_LABELS},
            "mesh_mean": self.mesh / self.articles,
            "mesh_sd": _compute_sd(self.articles, self.mesh, self.mesh_squares),
            "im_mean": self.im / self.articles,
            "im_sd": _compute_sd(self.articles, self.im, self.im_squares),
        }


def compute_article_profile(first: Iterable[Article], second: Iterable[Article]) -> dict[str, Any]:
    """Return the profile of each journal in the two groups, ordered by `_get_ranking_key`."""
    results = _count_by_issue(first), _count_by_issue(second)
    groups, citation_counts = [result[0] for result in results], [result[1] for result in results]
    journals = [
        summarize_journal(name, [list(group.get(name, {}).values()) for group in groups])
        for name in sorted(groups[0].keys() | groups[1].keys())
    ]
    return {"groups": citation_counts, "journals": sorted(journals, key=_get_ranking_key)}


def compute_record_profile(
    first: Iterable[AnyRecord], second: Iterable[AnyRecord]
) -> dict[str, Any]:
    """Return `compute_article_profile` for records, identifying journals as imports do."""
    index = JournalIndex(grouping.FileJournal)
    articles: list[list[Article]] = [[], []]
    keys: dict[grouping.FileJournal, str] = {index.get_journal("", ""): ""}
    for group, records in zip(articles, (first, second), strict=True):
        for record in records:
            journal = index.get_journal(record.journal_id, record.journal, record.journal_title)
            issue = format_issue(record.year, record.volume, record.issue)
            group.append(Article(keys.setdefault(journal, str(len(keys))), issue, record.terms))
    result = compute_article_profile(*articles)
    set_journal_names(result, {key: journal.name for journal, key in keys.items()})
    return result


def set_journal_names(result: dict[str, Any], names_by_key: Mapping[str, str]) -> None:
    """Replace each journal's key in `result` with its name, and break ties in order by name."""
    for journal in result["journals"]:
        journal["journal"] = names_by_key.get(journal["journal"], "")
    result["journals"].sort(key=lambda journal: (_get_ranking_key(journal), journal["journal"]))


def summarize_journal(name: str, groups: Sequence[Sequence[IssueTotals]]) -> JournalProfile:
    def run_test(measure: str, per_article: bool) -> dict[str, float] | None:
        samples = (
            [getattr(issue, measure) / (issue.articles if per_article else 1) for issue in issues]
            for issues in groups
        )
        return msgspec.to_builtins(run_student_t_test(*samples))

    return {
        "journal": name,
        "groups": [_summarize_group(issues) for issues in groups],
        "per_issue_tests": {key: run_test(key, per_article=False) for key in COUNT_LABELS},
        "per_article_tests": {key: run_test(key, per_article=True) for key in TERM_LABELS},
    }


def _count_by_issue(
    articles: Iterable[Article],
) -> tuple[Mapping[str, dict[str, IssueTotals]], dict[str, int]]:
    journals: dict[str, dict[str, IssueTotals]] = defaultdict(dict)
    counts = {"citations": 0, "not_indexed": 0, "no_journal": 0}
    for journal, issue, terms in articles:
        if terms is None or not terms.headings:
            counts["not_indexed"] += 1
        elif not journal:
            counts["no_journal"] += 1
        else:
            counts["citations"] += 1
            journals[journal].setdefault(issue, IssueTotals(issue)).add(*count_terms(terms))
    return journals, counts


def _summarize_group(issues: Sequence[IssueTotals]) -> dict[str, Any]:
    totals = {key: sum(getattr(issue, key) for issue in issues) for key in COUNT_LABELS}
    article_count = totals["articles"]
    return {
        "articles": article_count,
        "per_issue": {key: divide_or_none(total, len(issues)) for key, total in totals.items()},
        "per_article": {key: divide_or_none(totals[key], article_count) for key in TERM_LABELS},
        "issues": [issue.summarize() for issue in sorted(issues, key=_get_natural_sort_key)],
    }


def find_strongest_difference(journal: JournalProfile) -> tuple[str, float] | None:
    """Return ("mesh" or "im", p) for the per-article test with the smaller p.

    Return None if a group has fewer than MIN_ARTICLES articles or MIN_ISSUES issues.
    """
    for group in journal["groups"]:
        if group["articles"] < MIN_ARTICLES or len(group["issues"]) < MIN_ISSUES:
            return None
    tests = journal["per_article_tests"]
    tested = [(name, tests[name]["p"]) for name in ("mesh", "im") if tests[name]]
    return min(tested, key=lambda test: test[1], default=None)


def _get_ranking_key(journal: JournalProfile) -> tuple[float, int, int]:
    """Rank by per-article p, then by size. Per-issue totals mostly reflect an issue's size."""
    strongest = find_strongest_difference(journal)
    sizes = [group["articles"] for group in journal["groups"]]
    return strongest[1] if strongest else math.inf, -min(sizes), -max(sizes)


def _get_natural_sort_key(totals: IssueTotals) -> str:
    """Pad numbers with zeros, so that "9" sorts before "10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(8), totals.issue)


def _compute_sd(n: int, total: int, sum_of_squares: int) -> float | None:
    return math.sqrt((n * sum_of_squares - total * total) / (n * (n - 1))) if n > 1 else None
