from datetime import date
from math import sqrt

import numpy as np
import pytest
from scipy import special, stats

from metrics.review_results import audits
from metrics.review_results.queries import get_citation_counts
from metrics.stats.ratios import estimate_term_proportion
from mtifl_eval.accounts.models import Role
from surveys.review import judging
from surveys.review.verdicts import TermAnswer
from tests.review.cases import (
    create_heading_audit,
    get_results_url,
    list_assignments,
    list_tables,
    make_audit,
    make_record,
    save_answers,
    store_records,
)


def build_tables(review):
    tables = list_tables(audits.build_results(review, get_citation_counts(review)))
    return {key: list(table.values())[1:] for key, table in tables.items()}


def test_the_interval_for_terms_takes_the_citation_as_its_unit():
    wrong, shown = np.array([0, 0.5, 3, 0, 1, 0]), np.array([9, 12, 10, 7, 11, 14])
    rate = wrong.sum() / shown.sum()
    se = ((wrong - rate * shown) / shown.mean()).std(ddof=1) / sqrt(6)
    half = stats.t.ppf(0.975, 5) * se / (rate * (1 - rate))
    estimate = estimate_term_proportion(zip(wrong.tolist(), shown.tolist(), strict=True))

    assert (estimate.low, estimate.high) == pytest.approx(
        special.expit(special.logit(rate) + np.array([-half, half]))
    )


def test_error_rates_by_method_code_and_journal(senior, make_client, head):
    automated = [make_record(n, method="Automated") for n in range(4)]
    kinds = ("Journal Article", "Review")
    manual = [
        make_record(n, method="Manual", journal="Other J", publication_types=kinds) for n in (4, 5)
    ]
    review = make_audit([senior], automated + manual)
    first, second, *others, last = list_assignments(review, senior)
    save_answers(first, ["wrong_sense", "wrong_sense", "right"])
    save_answers(second, missed=["Child"])
    save_answers(last, [None, None, None, "wrong_publication_type"])
    for assignment in others:
        save_answers(assignment)
    tables = build_tables(review)

    def select_columns(row):
        return [*row[:4], *row[6:9], row[11]]

    assert [select_columns(row) for row in tables["methods"]] == [
        ["All citations", 6, 3, 0.5, 20, 3, 3 / 20, 1],
        ["Automated", 4, 2, 0.5, 12, 2, 2 / 12, 1],
        ["Manual", 2, 1, 0.5, 8, 1, 1 / 8, 0],
    ]
    assert tables["codes"][1][:5] == ["Wrong sense", "Automated", 2, 1, 0.25]
    assert [row[:3] for row in tables["journals"][1:]] == [
        ["Invented Lung J", 4, 2],
        ["Other J", 2, 1],
    ]
    url = get_results_url(review)
    assert "50.0% (18.8–81.2) have a wrong" in make_client(head).get(url).text
    assert "Automated" in make_client(head).get(url, {"download": "methods-chart.svg"}).text


def test_an_unsettled_heading_counts_half(senior, make_user):
    colleague = make_user("colleague", Role.SENIOR)
    review = make_audit([senior, colleague], create=create_heading_audit)
    for reviewer, codes in ((senior, ["wrong", "too_broad"]), (colleague, ["right", "wrong"])):
        for assignment, code in zip(list_assignments(review, reviewer), codes, strict=True):
            save_answers(assignment, [code])

    assert build_tables(review)["methods"][0][:4] == ["All citations", 2, 1.5, 0.75]


def test_cached_counts_are_recomputed_after_every_change(
    senior, make_user, head, django_assert_num_queries
):
    colleague = make_user("colleague", Role.SENIOR)
    review = make_audit([senior, colleague], [make_record(0)])
    [own], [other] = list_assignments(review, senior), list_assignments(review, colleague)

    def count_wrong_terms():
        return [row["wrong"] for row in get_citation_counts(review)]

    def settle_term(reason):
        judging.settle_terms(
            item=own.item, settled_by=head, answers={"D000420": TermAnswer(reason)}
        )

    assert count_wrong_terms() == []
    save_answers(own, ["too_broad"])
    assert count_wrong_terms() == [1]
    for code, expected in [("", 0), ("too_broad", 1), ("right", 0), ("too_narrow", 1)]:
        save_answers(own, [code])
        assert count_wrong_terms() == [expected]
    save_answers(other)
    assert count_wrong_terms() == [0.5]
    for reason, expected in [("right", 0), ("too_narrow", 1), ("", 0.5)]:
        settle_term(reason)
        assert count_wrong_terms() == [expected]
    with django_assert_num_queries(5):
        count_wrong_terms()


def test_cached_counts_follow_a_citation_to_another_journal(senior):
    review = make_audit([senior], [make_record(0)])
    save_answers(list_assignments(review, senior)[0])
    assert get_citation_counts(review)[0]["journal"] == "Invented Lung J"

    store_records([make_record(0, journal="Other J", revised=date(2024, 1, 1))])

    assert get_citation_counts(review)[0]["journal"] == "Other J"


def test_the_former_url_for_developers_leads_to_the_corrections(senior, make_client, head):
    url, client = get_results_url(make_audit([senior])), make_client(head)
    download = client.get(f"{url}developers/?download=for-developers.csv", follow=True)

    assert client.get(f"{url}developers/").url == f"{url}corrections/"
    assert download.filename == "corrections.csv"
