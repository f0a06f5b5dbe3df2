import csv
import io
import json

import docx
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from metrics.rating_results import demo, preview, views
from metrics.rating_results.models import RatingsUpload
from mtifl_eval.accounts.models import AuditEvent
from tests.browser import assert_accessible
from tests.rating_results.files import SAMPLES
from tests.rating_results.test_commands import ORACLES


@pytest.fixture
def head_client(make_client, head):
    return make_client(head)


def upload_ratings(site, content, **fields):
    file = SimpleUploadedFile("pilot.csv", content)
    return site.post(reverse("results:uploads"), {"file": file, "margin": 0.3} | fields)


def upload_and_confirm(site, content):
    return site.post(upload_ratings(site, content).url, {"confirm": 1}).url


def post_settings(site, page, button, values):
    """Submit the mapping form of `page` with `values`, which are by setting key."""
    fields = {
        control.select.name: json.dumps(values[control.setting.key])
        for control in page.context["mapping_form"].controls
        if control.setting.key in values
    }
    url = page.context["upload"].get_mapping_url()
    return site.post(url, fields | {button: 1, "overrides": page.context["overrides"]})


def test_pages_and_report_render_degenerate_ratings(head_client, run_jobs):
    content = (ORACLES / "06_degenerate.csv").read_bytes()
    content = content.replace(b"MTIFL", b"<b>a.b['x']").replace(b"R01", b"Philippa")
    url = upload_and_confirm(head_client, content)
    run_jobs()

    for tab in views.TABS:
        page = head_client.get(url + (tab and f"{tab}/")).text
        assert "?download=report.docx" in page and "<b>a.b" not in page
    assert (
        "&lt;b&gt;a.b['x']" in head_client.get(url + "differences/?download=forest-plot.svg").text
    )
    report = head_client.get(url + "report/").text
    assert "Too few ratings" in report and "Philippa" not in report and "<b>a.b" not in report


def test_renamed_upload_has_a_word_report_whose_counts_add_up(head_client, run_jobs):
    content = b"rater,pmid,arm,mesh,im\nAnn,1,A,1,2\nAnn,2,B,3,\nBo,2,B,4,5\n"
    url = upload_and_confirm(head_client, content)
    run_jobs()

    assert head_client.post(url + "rename/", {"name": "May pilot"}).url == url
    response = head_client.get(url + "report/", {"download": "report.docx"})

    # The other routes are open to people who may yet rate the citations that a report lists.
    assert head_client.get(url, {"download": "report.docx"}).status_code == 404
    assert "may-pilot-report.docx" in response["Content-Disposition"]
    counts = docx.Document(io.BytesIO(response.content)).tables[0]
    assert [[cell.text for cell in row.cells] for row in counts.rows][1:] == [
        ["Answers imported", "6"],
        ["Answers that were empty", "1"],
        ["Ratings analysed", "5"],
        ["Citations rated", "2"],
        ["Raters", "2"],
    ]
    assert AuditEvent.objects.filter(action="upload.exported").count() == 1


def test_invalid_file_reports_its_row_and_can_be_removed(
    head_client, settings, django_capture_on_commit_callbacks
):
    preview_url = upload_ratings(head_client, b"rater,pmid,arm,mesh\nAnn,1,A,1\nAnn,2,A,7\n").url
    url = RatingsUpload.objects.get().get_absolute_url()

    assert head_client.get(url).url == preview_url
    page = head_client.post(preview_url, {"confirm": 1})
    assert "pilot.csv, row 3: “7” is not a rating" in page.text
    assert head_client.get(url + "report/").status_code == 409
    with django_capture_on_commit_callbacks(execute=True):
        head_client.post(url + "remove/")
    assert not RatingsUpload.objects.exists()
    assert list((settings.MEDIA_ROOT / "ratings").iterdir()) == []


def test_question_is_asked_once_for_a_header(head_client, run_jobs):
    content = (SAMPLES / "scale-direction.csv").read_bytes()
    content = content.replace(b"1 = Strongly Disagree, 5 = Strongly Agree", b"stars")
    key = "scale:Satisfied with the terms? (stars)"
    page = head_client.get(upload_ratings(head_client, content).url)

    assert "Which number is best" in post_settings(head_client, page, "confirm", {}).text
    page = post_settings(head_client, page, "reread", {key: "5-best"})
    assert page.context["rows"][0][2] == "1 Strongly Agree"
    url = post_settings(head_client, page, "confirm", {}).url
    run_jobs()
    assert "MTIFL is worse" in head_client.get(url).text
    assert "5 is best" in head_client.get(url + "report/").text

    page = head_client.get(upload_ratings(head_client, content).url)
    assert page.context["rows"][0][2] == "1 Strongly Agree"
    page = head_client.get(post_settings(head_client, page, "forget", {}).url)
    assert "Which number is best" in page.text


def test_stored_result_changes_only_when_a_mapping_is_confirmed(head_client, run_jobs):
    url = upload_and_confirm(head_client, (SAMPLES / "minutes-column-removed.csv").read_bytes())
    run_jobs()
    RatingsUpload.objects.update(mapping={}, job=None)  # as 0.1.0 stored it
    before = RatingsUpload.objects.get()
    reversed_scales = {"scale:mesh": "5-best", "scale:im": "5-best"}

    page = head_client.get(before.get_mapping_url())
    page = post_settings(head_client, page, "reread", reversed_scales)
    assert RatingsUpload.objects.get().data == before.data
    assert "MTIFL is worse" in head_client.get(url).text

    post_settings(head_client, page, "confirm", {})
    assert "MTIFL is worse" not in head_client.get(url).text
    run_jobs()
    assert "MTIFL is better" in head_client.get(url).text
    assert RatingsUpload.objects.get().overrides == reversed_scales


def test_unknown_reference_arm_is_corrected_in_the_preview(head_client):
    content = b"rater,pmid,arm,mesh\nAnn,1,A,1\nAnn,2,B,2\n"
    url = upload_ratings(head_client, content).url

    assert "no arm is called “C”" in head_client.post(url, {"confirm": 1, "reference": "C"}).text
    head_client.post(url, {"confirm": 1, "reference": "B"})
    assert RatingsUpload.objects.get().reference == "B"


def test_preview_omits_hidden_citations(head_client, monkeypatch):
    monkeypatch.setattr(preview, "get_hidden_pmids", lambda user: {21000001})
    content = b"rater,pmid,arm,title,mesh\nAnn,21000001,A,Secret,1\nAnn,21000002,B,Other,2\n"

    text = head_client.get(upload_ratings(head_client, content).url).text

    assert "21000002" in text and "21000001" not in text and "Secret" not in text


def test_unfamiliar_file_is_mapped_in_a_browser(make_page, head, run_jobs, tmp_path):
    rows = (SAMPLES / "scale-direction.csv").read_text().splitlines()[1:]
    (tmp_path / "r.csv").write_text("\n".join(["Qui,Notice,Bras,Fit (stars)", *rows]))
    page = make_page(head)
    page.goto(reverse("results:uploads"))
    page.get_by_label("CSV or Excel file").set_input_files(tmp_path / "r.csv")
    page.get_by_role("button", name="Preview").click()

    page.get_by_label("Column: Qui").select_option(label="Rater")
    page.get_by_label("Scale: Fit (stars)").select_option(label="5 is best")
    page.get_by_role("button", name="Answer and read again").click()
    page.get_by_text("24 ratings by 2 raters").wait_for()
    assert_accessible(page)
    page.get_by_role("button", name="Analyse").click()
    page.wait_for_url("**/uploaded-ratings/*/")
    run_jobs()

    assert RatingsUpload.objects.get().headline.startswith("MTIFL is worse")


def test_form_rejects_an_empty_file_and_a_zero_margin(head_client):
    form = upload_ratings(head_client, b"", margin=0).context["form"]

    assert set(form.errors) == {"file", "margin"}


def test_the_demos_file_gives_the_shares_that_roy_reads_from_her_figure_10(head_client, run_jobs):
    demo.populate_demo()
    run_jobs()

    url = RatingsUpload.objects.get().get_absolute_url() + "roy/?download=roy-figure-10-numbers.csv"
    rows = csv.DictReader(io.StringIO(b"".join(head_client.get(url)).decode("utf-8-sig")))
    by_journal = [row for row in rows if row["Journal"] != "All journals"]
    assert len(by_journal) == 8
    for row in by_journal:
        group, satisfied = (row["Journal"], row["Arm"]), float(row["Satisfied"])
        some = group in [("J Appl Microbiol", "Human"), ("ISME J", "MTIFL")]
        assert round(float(row["Strongly Disagree"]), 2) == (0.04 if some else 0)
        assert satisfied > (0.9 if group == ("J Appl Microbiol", "MTIFL") else 0.6)
        assert row["Journal"] != "ISME J" or round(satisfied, 1) == 0.8
