import io
import zipfile

import pytest

from metrics.review_results.report import list_counts
from mtifl_eval.accounts.models import Role
from mtifl_eval.reporting.charts import Chart
from mtifl_eval.reporting.report import Section
from surveys.review.models import Review
from tests.review import cases
from tests.review.test_actions import post_review

FIELDS_AND_ANSWERS = {
    "analysis": ({"first_line-source": "MTI"}, cases.ANSWERS, ["incorrect", *cases.ANSWERS[1:]]),
    "audit": ({}, ["metaphor"], ["other"]),
    "screening": ({"question": cases.QUESTION}, ["yes"], ["no"]),
    "grading": ({"systems": "MTI"}, "01", "32"),
}
NOTE = "A private remark"


def create_review(client, kind, reviewers, **fields):
    reviewer_ids = [reviewer.pk for reviewer in reviewers]
    post_review(client, kind, reviewers=reviewer_ids, **FIELDS_AND_ANSWERS[kind][0], **fields)
    return Review.objects.get()


def read_report(client, review, extension):
    response = client.get(cases.get_results_url(review), {"download": f"report.{extension}"})
    assert response.status_code == 200
    if extension == "html":
        return response.getvalue().decode()
    return zipfile.ZipFile(io.BytesIO(response.getvalue())).read("word/document.xml").decode()


@pytest.mark.parametrize("kind", FIELDS_AND_ANSWERS)
def test_a_report_obeys_the_blind_and_names_no_reviewer_or_citation(
    kind, make_user, make_client, monkeypatch
):
    # Rendering charts is slow. Their labels are methods, journals and reasons.
    monkeypatch.setattr("metrics.review_results.report.Section", omit_charts)
    cases.store_pairs(2)
    creator = make_user("quimby", Role.HEAD, Role.SENIOR)
    reviewers, client = [creator, make_user("zorawar", Role.SENIOR)], make_client(creator)
    review = create_review(client, kind, reviewers, pmids=f"{cases.PMID} {cases.PMID + 1}")
    for reviewer, codes in zip(reviewers, FIELDS_AND_ANSWERS[kind][1:], strict=True):
        for assignment in cases.list_assignments(review, reviewer):
            cases.save_answers(assignment, codes, note=NOTE)
    url = cases.get_results_url(review)

    for extension in ("html", "docx"):
        refused = client.get(url, {"download": f"report.{extension}"}, follow=True)
        assert "Content-Disposition" not in refused
        assert "Agreement between" not in refused.text

    cases.post_unblind(client, review)
    pages = "".join(client.get(url + tab).text for tab in ("", "agreement/"))
    pages += client.get(url + "judgements.csv").getvalue().decode()
    secrets = ["quimby", "zorawar", NOTE, str(cases.PMID)]
    assert all(secret in pages for secret in secrets)
    for extension in ("html", "docx"):
        report = read_report(client, review, extension)
        assert "2 citations were judged independently" in report
        assert ("One person chose the PMIDs" in report) == (kind != "analysis")
        assert [it for it in [*secrets, "Salbutamol for"] if it in report] == []


def omit_charts(title, content):
    return Section(title, [element for element in content if not isinstance(element, Chart)])


def test_the_counts_go_from_imported_to_judged(senior, head, make_client):
    cases.store_records(
        [cases.make_record(n, method="Manual" if n < 7 else "Automated") for n in range(10)]
    )
    fields = {"final-methods": "Manual", "size": 3}
    review = create_review(make_client(head), "audit", [senior], **fields)

    assert [count for _, count in list_counts(review, 1)] == [10, 3, 7, 4, 3, 2, 1]

    review.imported_count = review.candidate_count = None  # as release 0.1.0 stored it
    assert list_counts(review, 3) == [("Sent to review", 3), ("Judged", 3)]
