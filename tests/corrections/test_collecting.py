import pytest

from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.formats.records import Heading, Record, Terms
from surveys.corrections.models import Correction
from surveys.review import actions, judging
from surveys.review.terms import ScreeningSubject, TermSide
from surveys.review.verdicts import TermAnswer
from tests.corrections.helpers import create_answered_audit, download_rows, list_values, post_state
from tests.review import cases
from tests.review.cases import PMID, list_assignments, make_record, save_answers

EDIT = ("change", "term", "reason")


def test_each_error_of_an_audit_is_one_correction(client, senior):
    review = create_answered_audit(senior, ["too_broad", "wrong_subheading"], ["Children"])
    again = actions.create_audit(
        name="Again", term_set_ids=[review.items.get().final_id], reviewers=[senior]
    )
    save_answers(list_assignments(again, senior)[0], ["wrong_sense"])

    assert list_values(client, "pmid", *EDIT, "term_id", "method", "state") == [
        f"{PMID}|add|Child|Missing|D002648|Automated|open",
        f"{PMID}|remove|/drug therapy on Asthma|Wrong subheading|D001249|Automated|open",
        f"{PMID}|remove|Albuterol|Too broad; Wrong sense|D000420|Automated|open",
    ]
    url = f"/reviews/{again.pk}/corrections/"
    assert list_values(client, *EDIT, url=url) == ["remove|Albuterol|Wrong sense"]


def test_an_error_code_about_stars_leaves_the_heading(client, senior):
    codes = ["Should be major", "Wrong star", "Major error"]
    create_answered_audit(
        senior, ["should_be_major", "wrong_star", "major_error"], error_codes=codes
    )

    expected = ["add|the star on Albuterol", "remove|Humans", "remove|the star on Asthma"]
    assert list_values(client, "change", "term") == expected


def test_an_analysis_assigns_each_error_to_the_source_that_made_it(client, senior):
    review = cases.make_analysis([senior], count=1)
    codes = ["incorrectly_deleted", "incorrect", "title_concept", "point_of_article!"]
    save_answers(list_assignments(review, senior)[0], codes, ["Child"])

    assert list_values(client, "source", *EDIT, "critical") == [
        "MEDLINE|add|Child|Missing|0",
        "MEDLINE|add|Lung Diseases|Incorrectly removed|0",
        "MTI|add|Albuterol|Title concept|0",
        "MTI|add|Asthma|Point of article|1",
        "MTI|add|Child|Missing|0",
        "MTI|remove|Malus|Incorrect|0",
    ]


def test_the_heading_presets_of_a_screening_give_corrections(client, senior, make_user):
    screeners = [senior, make_user("colleague", Role.SENIOR)]
    answers = [("no", "no:a_drug"), ("yes", "yes"), ("unsure", "unsure"), ("yes", "no")]
    subjects = [
        ScreeningSubject.from_heading(Heading(name="Albuterol"), TermSide.CARRIED),
        ScreeningSubject.from_heading(Heading(name="Child"), TermSide.LACKED),
        ScreeningSubject("Is it about people?"),
    ]
    cases.load_mesh()
    ids = cases.store_records([make_record(number) for number in range(4)])
    for subject in subjects:
        review = actions.create_screening(
            name="S", subject=subject, term_set_ids=ids, reviewers=screeners, error_codes=["A drug"]
        )
        for index, screener in enumerate(screeners):
            for assignment, codes in zip(list_assignments(review, screener), answers, strict=True):
                save_answers(assignment, [codes[index]])

    expected = [f"{PMID}|remove|Albuterol|A drug", f"{PMID + 1}|add|Child|Missing"]
    assert list_values(client, "pmid", *EDIT) == expected
    assert "2 more terms" in client.get("/corrections/").text


def test_an_error_counts_when_all_have_submitted_and_it_is_settled(client, head, senior, make_user):
    colleague = make_user("colleague", Role.SENIOR)
    review = cases.make_audit([senior, colleague], [make_record(0)])
    save_answers(list_assignments(review, senior)[0], ["too_broad", "too_narrow"])
    assert download_rows(client) == []

    save_answers(list_assignments(review, colleague)[0], ["too_broad"])
    assert list_values(client, "term") == ["Albuterol"]

    for code, expected in [("wrong_sense", ["Asthma|Wrong sense"]), ("right", [])]:
        answers = {"D001249": TermAnswer(code)}
        judging.settle_terms(item=review.items.get(), settled_by=head, answers=answers)
        assert list_values(client, "term", "reason") == ["Albuterol|Too broad", *expected]


def test_a_changed_answer_keeps_what_people_decided(client, senior):
    review = create_answered_audit(senior, ["too_broad", "too_broad", "too_broad"])
    [assignment] = list_assignments(review, senior)
    client.get("/corrections/")
    post_state(client, "reported", "Albuterol", note="Case 7")

    save_answers(assignment, ["right", "right", "wrong_sense"])
    assert list_values(client, "term", "reason", "state") == [
        "Albuterol|Too broad|rejected",
        "Humans|Wrong sense|open",
    ]
    assert "1 keeps its state" in post_state(client, "open", "Albuterol").text

    save_answers(assignment, ["too_narrow"])
    assert list_values(client, "reason", "state", q="albut") == ["Too narrow|reported"]
    history = Correction.objects.get(term_name="Albuterol").changes.order_by("pk")
    assert list(history.values_list("state", "changed_by__username")) == [
        ("reported", "head"),
        ("rejected", None),
        ("reported", None),
    ]


@pytest.mark.parametrize(
    ("source", "method", "score", "is_machine"),
    [
        ("Earlier", "", None, "0"),
        ("Earlier", "Manual", None, "0"),
        ("Earlier", "Automated", None, "1"),
        ("Earlier", "", 0.5, "1"),
        ("MTI", "", None, "1"),
    ],
)
def test_a_first_line_counts_as_machine_output_only_with_evidence(
    client, senior, source, method, score, is_machine
):
    [final] = cases.store_records([make_record(0, ["Asthma"])])
    first_line = Terms((Heading(name="Malus", score=score),))
    [first] = cases.store_records([Record(pmid=PMID, method=method, terms=first_line)], source)
    review = actions.create_analysis(name="One", pairs=[(first, final)], reviewers=[senior])
    save_answers(list_assignments(review, senior)[0], ["incorrect", "title_concept"])

    assert list_values(client, "machine_output") == [is_machine] * 2


def test_an_accepted_violation_is_a_correction_until_a_snapshot_fixes_it(client, run_jobs):
    cases.load_mesh()
    broken = [["*Asthma", "Child"], ["*Humans", "Albuterol/genetics"], ["Pregnancy"]]
    cases.store_records([make_record(n, headings) for n, headings in enumerate(broken)])
    run_jobs()
    assert 'href="/corrections/accept/?source=' in client.get("/checks/").text
    values = [row[0] for row in client.get("/corrections/accept/").context["rows"]]

    for expected_count in (6, 0):
        page = client.post("/corrections/accept/", {"ids": [*values, "1:x"]}, follow=True).text
        assert f"Accepted {expected_count} findings" in page
    assert list_values(client, *EDIT, origin="rules") == [
        "add|Female|Pregnancy without Female",
        "add|Humans or Animals|Pregnancy without Humans or Animals",
        "add|Humans|Age group without Humans",
        "add|a major topic|No major topic",
        "remove|/genetics on Albuterol|Subheading not allowed",
        "remove|the star on Humans|Starred check tag",
    ]

    revised = [["*Asthma", "Child"], ["Humans", "*Albuterol"], ["*Pregnancy", "Female", "Animals"]]
    cases.store_records([make_record(n, headings) for n, headings in enumerate(revised)])
    assert list_values(client, "term", state="open") == ["Humans"]
