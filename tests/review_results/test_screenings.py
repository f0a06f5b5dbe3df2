import csv

import pytest
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from metrics.review_results.methods import compare_methods
from metrics.review_results.screenings import AnswerCounts, estimate_weighted_rate
from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.formats.records import Heading
from surveys.review import judging, reasons
from surveys.review.terms import ScreeningSubject, TermSide
from surveys.review.verdicts import TermAnswer
from tests.review.cases import (
    QUESTION,
    get_results_url,
    list_assignments,
    make_audit,
    make_record,
    make_screening,
    save_answers,
)

# Four Automated citations, then four Manual ones.
FIRST_ANSWERS = ["yes", "yes", "yes", "no:cells", "yes", "no", "no", "unsure"]
SECOND_ANSWERS = ["yes", "yes", "no", "no", "yes", "no", "no", "unsure"]


def download_rows(client, url):
    return list(csv.reader(client.get(url).getvalue().decode("utf-8-sig").splitlines()))[1:]


def parse_numbers(cells):
    return pytest.approx([float(cell) for cell in cells])


def submit_answers(review, reviewer, codes):
    for assignment, code in zip(list_assignments(review, reviewer), codes, strict=True):
        save_answers(assignment, [code])


def test_results_of_two_screeners_before_and_after_settling(senior, head, make_user, make_client):
    colleague, client = make_user("colleague", Role.SENIOR), make_client(head)
    review = make_screening(
        [senior, colleague],
        [make_record(n, method="Automated" if n < 4 else "Manual") for n in range(8)],
        error_codes=["Cells"],
        population={"Automated": 30, "Manual": 120},
    )
    submit_answers(review, senior, FIRST_ANSWERS)
    submit_answers(review, colleague, SECOND_ANSWERS)
    url = get_results_url(review)

    assert download_rows(client, f"{url}?download=methods.csv")[0][:6] == (
        ["Automated", "4", "2.5", "1.5", "0", "0.625"]
    )
    assert "1 citation not yet settled" in client.get(url).text

    item = list_assignments(review, senior)[2].item
    judging.settle_terms(item=item, settled_by=head, answers={"question": TermAnswer("yes")})
    _, manual, total = download_rows(client, f"{url}?download=methods.csv")
    [ratio] = download_rows(client, f"{url}?download=risk-ratios.csv")
    [agreement] = download_rows(client, f"{url}agreement/?download=agreement.csv")
    bounds = confint_proportions_2indep(3, 4, 1, 3, "score", "ratio", correction=False)
    kappa = cohen_kappa_score([code.split(":")[0] for code in FIRST_ANSWERS], SECOND_ANSWERS)

    assert parse_numbers(manual[1:]) == [
        4,
        1,
        2,
        1,
        1 / 3,
        *proportion_confint(1, 3, method="wilson"),
    ]
    # Of 30 + 120 citations, 22.5 + 30 would be Yes and 30 would be Unsure.
    assert float(total[5]) == pytest.approx(52.5 / 120)
    assert parse_numbers(ratio[2:5]) == [2.25, *bounds]
    assert "Automated citations were 2.25 (" in client.get(url).text
    assert "citations were 0.38 (" in client.get(f"{url}?answer=no").text
    assert parse_numbers(agreement[1:4]) == [8, 7 / 8, kappa]
    assert download_rows(client, f"{url}?download=reasons.csv") == [["No: Cells", "0.5", "0"]]
    assert download_rows(client, f"{url}citations/?download=citations.csv")[4:6] == [
        ["990123453", make_record(3).title, "Automated", "No", "No: Cells", "No", ""],
        ["990123452", make_record(2).title, "Automated", "Yes", "Yes", "No", ""],
    ]
    judgements = download_rows(client, f"{url}judgements.csv")
    assert {(row[2], row[11], row[14]) for row in judgements} == {
        ("screening", QUESTION, "question")
    }
    assert sorted(row[15] for row in judgements) == sorted(FIRST_ANSWERS + SECOND_ANSWERS)


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        (["no", "no"], "The answer is No for 100.0%"),
        (["unsure", "unsure"], "Every answer so far is Unsure"),
        (["no", "unsure"], "of the 1 answered Yes or No"),
    ],
)
def test_a_carried_heading_reports_its_rate_of_no(senior, head, make_client, codes, expected):
    subject = ScreeningSubject.from_heading(Heading(name="Asthma"), TermSide.CARRIED)
    review = make_screening([senior], subject=subject)
    submit_answers(review, senior, codes)

    assert expected in make_client(head).get(get_results_url(review)).text


def test_an_audit_compares_its_methods(senior, head, make_client):
    review = make_audit([senior])
    submit_answers(review, senior, ["too_broad", "too_broad"])

    assert "times as likely as Manual ones to have an error" in (
        make_client(head).get(get_results_url(review)).text
    )


def test_a_method_with_only_unsure_answers_has_no_weight():
    methods = {"A": AnswerCounts(1, 3, 0), "B": AnswerCounts(0, 0, 2)}

    assert estimate_weighted_rate(methods, {"A": 5, "B": 50}, reasons.YES).value == 0.25


@pytest.mark.parametrize(
    ("automated", "manual", "ending"),
    [
        # Koopman (1984)
        ((36, 40), (16, 80), "4.50 (2.94–7.15) times as likely as Manual ones to fail."),
        ((5, 40), (4, 40), ", which could be chance."),
        ((0, 40), (0, 40), "No Automated or Manual citation was found to fail."),
        ((0, 1), (1, 1), "Manual is 0.00 (0.00–1.92), which could be chance."),
        ((1, 40), (0, 40), ", which could be chance."),
    ],
)
def test_the_sentence_states_the_ratio_and_its_uncertainty(automated, manual, ending):
    [sentence] = compare_methods({"Automated": automated, "Manual": manual}, "fail").sentences

    assert sentence.endswith(ending)
