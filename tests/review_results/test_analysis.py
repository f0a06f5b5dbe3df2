import pytest
from scipy import stats

from metrics.review_results import analysis
from metrics.review_results.queries import build_journal_review_tables, get_citation_counts
from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.formats.records import Record
from mtifl_eval.citations.models import Journal
from surveys.review import actions
from tests.review import cases
from tests.review.cases import (
    ANSWERS,
    PMID,
    get_results_url,
    list_assignments,
    make_record,
    parse_terms,
    save_answers,
)

# Invented citations whose counts add up to Roy's Table 6: first line, deleted, added, IM, critical.
INVENTED_COUNTS = {
    "J Appl Microbiol": [
        (14, 6, 5, 1, 5), (9, 3, 6, 2, 5), (18, 9, 2, 0, 2),
        (11, 4, 4, 1, 4), (12, 5, 7, 2, 6), (12, 3, 3, 0, 3),
    ],
    "ISME J": [
        (10, 2, 1, 0, 1), (16, 7, 3, 1, 2), (9, 1, 0, 0, 0),
        (12, 4, 2, 1, 2), (13, 5, 4, 0, 2), (10, 2, 1, 0, 1),
    ],
}  # fmt: skip
ROWS = [(journal, *row) for journal, rows in INVENTED_COUNTS.items() for row in rows]


@pytest.fixture
def roys_review(senior):
    """The first deleted term of each citation was incorrectly deleted; the rest, too general."""
    firsts, finals = [], []
    for number, (journal, first, deleted, added, im, _) in enumerate(ROWS):
        retained = [f"{'*' * (n == 0)}Kept {n}" for n in range(first - deleted)]
        deleted_names = [f"*Gone {n}" for n in range(deleted)]
        new = [f"{'*' * (n < im)}New {n}" for n in range(added)]
        firsts.append(Record(pmid=PMID + number, terms=parse_terms(*retained, *deleted_names)))
        finals.append(make_record(number, retained + new, journal=journal))
    pairs = zip(cases.store_records(firsts, "MTIFL"), cases.store_records(finals), strict=True)
    review = actions.create_analysis(name="Roy", pairs=pairs, reviewers=[senior])
    for assignment, (*_, deleted, added, _, critical) in zip(
        list_assignments(review, senior), ROWS, strict=True
    ):
        codes = ["incorrectly_deleted"] + ["too_general"] * (deleted - 1)
        save_answers(
            assignment,
            codes + ["title_concept!"] * critical + ["can_be_indexed"] * (added - critical),
        )
    return review


def build_tables(review):
    return cases.list_tables(analysis.build_results(get_citation_counts(review)))


def test_table_6_has_roys_sums_and_averages(roys_review):
    printed = [
        [cell.text for _, cell in row[2:]]
        for row in build_tables(roys_review)["table-6"].format_rows()
    ]

    assert printed[2:] == [
        ["70", "21", "11", "2", "8", "60"],
        ["11.67", "3.50", "1.83", "0.33", "1.33", "10.00"],
        ["76", "30", "27", "6", "25", "73"],
        ["12.67", "5.00", "4.50", "1.00", "4.17", "12.17"],
    ]


def test_shares_and_tests_by_journal(roys_review):
    result = build_tables(roys_review)
    _, overall, isme, jam = result["shares"].values()
    tests = {tuple(row[:2]): row[4:] for row in result["t-tests"].values()}
    first, deleted, *_ = zip(*INVENTED_COUNTS["ISME J"], strict=True)
    expected = stats.ttest_ind(first, deleted)
    reasons = list(result["figure-8-reasons-numbers"].values())

    assert (round(jam[2], 2), round(isme[2], 2)) == (0.93, 0.73)  # as Roy prints them
    assert (overall[5], overall[8]) == pytest.approx((95 / 146, (95 + 12) / 146))
    assert tests["ISME J", "Suggested against removed"] == pytest.approx(
        [expected.statistic, 10, expected.pvalue]
    )
    assert ["ISME J", "Too broad", 15, pytest.approx(15 / 21)] in reasons


def test_every_page_and_chart_is_served(roys_review, make_client, head):
    client, url = make_client(head), get_results_url(roys_review)

    assert "Of the 38 headings added to the suggested terms, 86.8%" in client.get(url).text
    assert "Too broad" in client.get(url, {"download": "figure-8-reasons.svg"}).text
    assert "12.67" in client.get(url, {"download": "figure-7.svg"}).text
    assert "Incorrectly removed: Gone 0." in client.get(url + "citations/").text
    assert "Nothing to compare yet" in client.get(url + "agreement/").text


def test_agreement_is_of_the_reviewers_own_answers(make_client, head, senior, make_user):
    colleague = make_user("colleague", Role.SENIOR)
    review = cases.make_analysis([senior, colleague])
    for assignment in [*list_assignments(review, senior), list_assignments(review, colleague)[0]]:
        save_answers(assignment, ANSWERS)
    save_answers(list_assignments(review, colleague)[1], ["incorrect", *ANSWERS[1:]])
    url = f"{get_results_url(review)}agreement/?download=agreement.csv"
    deleted = make_client(head).get(url).getvalue().decode().splitlines()[1].split(",")

    # Of 8 answers, 3 and 5 fall on two reasons, and one pair of 4 differs: 1 − 7·2/(2·3·5).
    assert list(map(float, deleted[1:4])) == pytest.approx([4, 0.75, 1 - 14 / 30])


def test_a_journals_page_has_only_its_own_findings(roys_review, head):
    reviews, reasons = build_journal_review_tables(Journal.objects.get(name="ISME J").pk, head)

    assert list(reviews.values())[1] == ["Roy", 6, "72.7% of added terms were critical"]
    assert list(reasons.values())[1][:3] == ["Removed", "Too broad", 15]
    assert build_journal_review_tables(0, head) == []
