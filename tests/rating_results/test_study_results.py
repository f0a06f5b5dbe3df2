import csv
import io
import re
from unittest.mock import Mock

import pytest
from django.urls import reverse
from django.utils.timezone import now
from lxml import html
from python_calamine import CalamineWorkbook

from metrics.rating_results import actions, queries, tasks, views
from metrics.rating_results.models import RatingsUpload, StudyResult
from metrics.rating_results.sources import StudyResultSource
from mtifl_eval.accounts.models import AuditEvent, Role
from mtifl_eval.citations.models import TermSet
from mtifl_eval.core.errors import UserError
from mtifl_eval.jobs.models import Job
from surveys.rating.answers import RaterAnswer, record_answer
from surveys.rating.blinding import check_rater_eligibility
from surveys.rating.design import save_draft
from surveys.rating.lifecycle import close_study, open_round, reopen_study
from surveys.rating.models import Assignment
from surveys.rating.raters import add_rater
from surveys.rating.simulation import simulate_answers
from surveys.rating.tasks import reassign_unavailable_work
from tests.rating import studies
from tests.rating_results.conftest import rate_robotic_worse

pytestmark = pytest.mark.database_independent

UNSAFE_TEXT = '=1+1 <script>alert("x")</script>'


def build_url(study, page=""):
    return reverse("results:study", args=[study.pk]) + (page and f"{page}/")


def parse_csv_response(response):
    return list(csv.DictReader(io.StringIO(b"".join(response).decode("utf-8-sig"))))


@pytest.fixture
def head_client(make_client, head):
    return make_client(head)


def test_an_answer_enqueues_no_job_and_the_page_reports_a_stale_result(
    study, head_client, run_jobs
):
    assert "Analyse the ratings" in head_client.get(build_url(study)).text
    run_jobs()
    assert "Nobody has answered yet" in head_client.get(build_url(study)).text

    record_answer(Assignment.objects.first(), RaterAnswer({"mesh": 1, "im": 4}))

    assert not Job.objects.filter(state="queued").exists()
    assert "Out of date" in head_client.get(build_url(study)).text
    head_client.get(build_url(study))
    assert len(run_jobs()) == 1
    page = head_client.get(build_url(study)).text
    assert "Out of date" not in page
    assert "From 2 ratings of 1 citation by 1 rater" in page
    poll = re.search(r'id="results" hx-get="([^"]+)"', page)[1]
    assert head_client.get(poll, headers={"HX-Request": "true"}).status_code == 204


def test_the_scheduler_refreshes_an_open_study_only_when_it_has_changed(study, run_jobs):
    simulate_answers(study, rate_robotic_worse)
    for expected in (1, 0):
        tasks.refresh_open_studies()
        assert sum(job.type_name == "ratings.analyze_study" for job in run_jobs()) == expected
    assert StudyResult.objects.get().analysis.ratings == 24 * 2 * 2


@pytest.mark.parametrize(("stored_version", "is_replaced"), [(9, True), (100, False)])
def test_job_replaces_only_an_older_result(study, monkeypatch, stored_version, is_replaced):
    StudyResult.objects.update(input_versions={"answers": stored_version}, computed_at=now())
    monkeypatch.setattr(queries, "read_study_versions", lambda study: {"answers": 20})

    actions.compute_result(study)

    assert StudyResult.objects.get().is_stale({"answers": 20}) != is_replaced


def test_a_verdict_is_shown_only_while_the_study_is_closed(study, head_client, head, run_jobs):
    verdict = "Robotic is worse than Handmade for MeSH terms"
    simulate_answers(study, rate_robotic_worse)
    run_jobs()
    assert "the verdict comes when the study closes" in head_client.get(build_url(study)).text

    close_study(study)
    assert "So far" not in head_client.get(build_url(study)).text
    run_jobs()
    page = head_client.get(build_url(study)).text
    assert verdict in page
    assert "Robotic is worse in Quagga Reports and Zymurgy Letters" in page
    assert "reopened" not in page

    reopen_study(study, head)
    assert verdict not in head_client.get(build_url(study)).text
    assert head_client.get(build_url(study, "report")).status_code == 409
    close_study(study)
    run_jobs()
    assert "The study was reopened" in head_client.get(build_url(study)).text


@pytest.mark.parametrize(("size", "cells"), [(8, 0), (9, 2), (10, 4)])
def test_only_journals_with_five_citations_per_arm_have_cells(raters, size, cells):
    studies.import_citations()

    assert (
        len(queries.build_analysis_plan(studies.create_open_study(raters, size=size)).cells)
        == cells
    )


def test_every_page_shows_an_unanswered_study(study, head_client, run_jobs):
    run_jobs()

    for tab in [*views.TABS, "report"]:
        response = head_client.get(build_url(study, tab))
        assert response.status_code == 200
        assert not re.search(r"\b(nan|None)\b(?! yet)", response.text)


def test_a_round_of_the_standing_survey_has_one_arm_and_no_verdict(raters, head_client, run_jobs):
    studies.import_citations()
    ids = list(TermSet.objects.values_list("pk", flat=True)[:6])
    study = open_round(
        name="May",
        term_set_ids=ids,
        probabilities=[0.5] * 6,
        raters=raters,
        raters_per_item=2,
        seed=1,
    )
    simulate_answers(study, lambda assignment, question: 1 + 3 * (assignment.pmid % 2))
    close_study(study)
    run_jobs()

    assert (
        "Satisfaction with MeSH terms is 50.0% for All citations"
        in head_client.get(build_url(study)).text
    )
    for tab in views.TABS:
        assert "Inconclusive" not in head_client.get(build_url(study, tab)).text


def test_a_draft_has_no_results(raters, head_client):
    studies.import_citations()
    draft = save_draft(studies.build_design(raters))

    assert "has not opened" in head_client.get(build_url(draft)).text
    assert head_client.get(build_url(draft, "ratings")).status_code == 404


def test_a_head_who_rates_sees_nothing_until_finished(make_user, make_client, run_jobs):
    rating_head = make_user("both", Role.HEAD, Role.INDEXER)
    studies.import_citations()
    study, site = studies.create_open_study([rating_head]), make_client(rating_head)
    run_jobs()
    pages = [build_url(study, tab) for tab in [*views.TABS, "report", "ratings"]]
    pages += [
        build_url(study) + "?download=answers.svg",
        build_url(study) + "?download=charts.json&chart=answers:640",
        build_url(study, "design") + "?download=codebook.csv",
    ]

    for page in pages:
        response = site.get(page)
        assert response.status_code == 409
        assert "Robotic" not in response.text

    simulate_answers(study, rate_robotic_worse)
    assert site.get(build_url(study)).status_code == 409
    site.post(f"{study.get_absolute_url()}unblind/", follow=True)
    run_jobs()
    assert all(b"Robotic" in b"".join(site.get(page)) for page in pages if "raters" not in page)


def test_no_get_unblinds_a_head_who_could_be_made_a_rater(
    study, make_user, make_client, head, run_jobs
):
    rating_head = make_user("both", Role.HEAD, Role.INDEXER)
    client, study_url = make_client(rating_head), study.get_absolute_url()
    run_jobs()

    for page in [
        *(build_url(study, tab) for tab in [*views.TABS, "report", "ratings"]),
        f"{study_url}changes/",
    ]:
        assert client.get(page).url == study_url
    assert f'action="{study_url}unblind/"' in client.get(study_url).text
    with pytest.raises(UserError, match=f"open {study_url} and choose “Lift my blind”"):
        StudyResultSource(study, rating_head)
    check_rater_eligibility(rating_head, study, study.sample)

    assert "Results: Handmade" in client.post(f"{study_url}unblind/", follow=True).text
    with pytest.raises(UserError, match="has been unblinded"):
        add_rater(study, rating_head, head)


def test_a_head_who_read_results_cannot_rate_after_a_change_of_role(study, head_client, head):
    assert head_client.get(build_url(study)).status_code == 200
    assert not study.unblindings.exists()
    head.is_indexer = True

    with pytest.raises(UserError, match="has seen this study's arms or results"):
        add_rater(study, head, head)


def test_results_are_closed_to_a_head_who_rates_in_another_study(
    closed_study, make_user, make_client
):
    rating_head = make_user("both", Role.HEAD, Role.INDEXER)
    studies.create_open_study([rating_head], citations=closed_study.sample)

    for page in ("citations", "report", "ratings"):
        assert make_client(rating_head).get(build_url(closed_study, page)).status_code == 409


def test_the_pages_and_the_report_count_the_answers_that_were_given(raters, head_client, run_jobs):
    studies.import_citations()
    study = studies.create_open_study(raters, size=6, raters_per_item=2)  # 12 citations, 24 answers
    annabel = study.raters.get(user=raters[0])
    record_answer(annabel.assignments.get(position=1), RaterAnswer(skip_reason="subject"))
    simulate_answers(study, lambda a, _: 1 if a.rater != annabel or a.position <= 6 else None)
    raters[0].is_active = False
    raters[0].save()
    assert "Deactivated" in head_client.get(study.get_absolute_url()).text
    reassign_unavailable_work()

    page = head_client.get(study.get_absolute_url()).text
    assert "<b>18 of 24</b> answers are in" in page
    assert "Nobody has work left" in page
    assert "18 of 24" in head_client.get("/studies/").text
    close_study(study)
    run_jobs()
    report = head_client.get(build_url(study, "report")).text
    assert "closed with 18 of its 24 planned answers" in report
    assert "18 of 24 planned, including 1 skip" in report
    assert "Planned: 2. Rated: 5 citations by 2 raters, 7 citations by 1 rater" in report
    assert "2 of 2 gave ratings, blind to the arm; 1 withdrawn" in report
    assert "Deactivated" in report
    # 24 planned = 6 not given + 1 skip + 17 with ratings, on 2 questions each.
    counts = html.fromstring(report).xpath("(//table)[1]//td[2]/text()")
    assert counts[-8:] == ["12", "0", "12", "24", "6", "1", "17", "34"]
    assert "The indexing of 12 citations was rated by 2 raters, in 2 arms" in report


def test_the_counts_start_at_the_import_and_the_methods_define_the_arms(raters, head):
    studies.import_citations()  # 36 citations, of which 18 are Manual
    studies.import_first_line(studies.TERMS)
    arms = [studies.ARMS[0], studies.PAIRED_ARMS[1]]
    study = studies.create_open_study(raters, size=4, arms=arms, paired=True)
    source = StudyResultSource(study, head)
    analysis = Mock(ratings=0, citations=4, arms=["Handmade", "Robotic"], raters=[])
    analysis.reference, analysis.scale_labels = "Handmade", study.scale_labels

    assert source.list_counts(analysis)[:6] == [
        ("Citations imported", 36),
        ("Left out: not in every arm, or with no title", 18),
        ("Eligible", 18),
        ("Left out: not selected", 14),
        ("Citations in the study", 4),
        ("Term lists in the study, one for each arm", 8),
    ]
    methods = source.describe_collection(analysis)
    assert "The arm “Handmade” was defined as: Medlars, Manual." in methods
    assert "drawn at random from the 18 that were eligible" in methods

    del study.setup["imported_count"], study.setup["eligible_count"]
    assert source.list_counts(analysis)[0] == ("Citations in the study", 4)


def test_an_analysis_stored_with_the_former_label_shows_the_current_one(closed_study):
    data = StudyResult.objects.get().data.replace("Major topics", "IM terms")
    upload = RatingsUpload(data=data, headline="B is worse than A for IM terms.")

    assert "IM terms" in data
    assert upload.analysis.questions == {"mesh": "MeSH terms", "im": "Major topics"}
    assert upload.get_headline() == "B is worse than A for Major topics."


def test_the_note_on_margin_tests_does_not_say_that_they_passed(closed_study, head_client):
    tests = parse_csv_response(
        head_client.get(build_url(closed_study, "differences") + "?download=tests.csv")
    )
    page = head_client.get(build_url(closed_study, "differences")).text

    assert float(tests[0]["p not worse, Holm"]) > 0.025
    assert "tests pass" not in page
    assert "passes only where its p is 0.025 or less" in page


def test_comments_term_feedback_and_skips_appear_in_pages_and_export(
    study, raters, head_client, run_jobs
):
    first, second, skipped = Assignment.objects.filter(rater__user=raters[0])[:3]
    record_answer(
        first, RaterAnswer({"mesh": 5, "im": 1}, "", UNSAFE_TEXT, ["Lung"], ["Spleen"]), 40
    )
    record_answer(second, RaterAnswer({"mesh": 1, "im": 1}, objections=["Lung", "Humans"]), 20)
    record_answer(skipped, RaterAnswer(skip_reason="subject"))
    run_jobs()

    page = head_client.get(build_url(study, "citations")).text
    assert "&lt;script&gt;" in page and "(annabel)" in page and "<script>alert" not in page
    objected = parse_csv_response(
        head_client.get(build_url(study, "citations") + "?download=objected-terms.csv")
    )
    assert [(row["Term"], row["Citations"]) for row in objected] == [("Lung", "2"), ("Humans", "1")]
    progress = parse_csv_response(
        head_client.get(build_url(study, "raters") + "?download=progress.csv")
    )
    assert ["annabel", "2", "1", "21", "30.0", "Unfinished"] in [list(r.values()) for r in progress]
    assert "1 missing answer left out" in head_client.get(build_url(study)).text

    exported = {
        (int(r["pmid"]), r["question"]): r
        for r in parse_csv_response(head_client.get(build_url(study, "ratings")))
    }
    row = exported[first.pmid, "mesh"]
    assert (row["rating"], row["comment"], row["missing_terms"]) == (
        "5",
        f"'{UNSAFE_TEXT}",
        "Spleen",
    )
    assert (exported[skipped.pmid, "im"]["rating"], len(exported)) == ("", 6)


def test_exports_use_pseudonyms_unless_asked_and_are_logged(closed_study, head_client):
    def export_raters(query):
        return {
            row["rater"]
            for row in parse_csv_response(
                head_client.get(build_url(closed_study, "ratings") + query)
            )
        }

    assert export_raters("") == {"R01", "R02"}
    assert export_raters("?names=on") == {"annabel", "boris"}
    book = CalamineWorkbook.from_filelike(
        io.BytesIO(head_client.get(build_url(closed_study, "ratings") + "?format=xlsx").content)
    )
    assert book.sheet_names == ["Ratings", "Codebook"]
    assert AuditEvent.objects.filter(action="study.exported", actor__username="head").count() == 3


def test_report_is_self_contained_and_names_no_rater(closed_study, head_client):
    report = head_client.get(build_url(closed_study, "report")).text

    assert not re.findall(r'(?:src|href)="', report)
    assert report.count("<svg") == 3
    for words in (
        "Robotic is worse than Handmade",
        "271828",
        "differ in years",
        "Holm",
        "Average ratings",
        "R02",
    ):
        assert words in report
    assert "annabel" not in report
