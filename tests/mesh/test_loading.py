import gzip
import threading
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.template.loader import render_to_string
from django.utils import timezone

from mtifl_eval.mesh import actions, download, queries
from mtifl_eval.mesh.check_tags import DEFAULT_CHECK_TAGS
from mtifl_eval.mesh.formats import read_vocabulary
from mtifl_eval.mesh.models import Release
from tests.browser import assert_accessible
from tests.mesh.files import D_BIN, MTREES, XML, write_file
from tests.support.errors import expect_user_error

pytestmark = pytest.mark.django_db
GZIPPED_XML = gzip.compress(XML.encode())


@pytest.fixture
def nlm_server(settings):
    """A mock of NLM's server. It redirects requests for missing files to a page with status 200."""
    state = SimpleNamespace(files={}, requested_paths=[], status=200, missing_bytes=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requested_paths.append(self.path)
            body = {"/error": b"<html>No such page</html>", **state.files}.get(self.path)
            self.send_response(302 if body is None else state.status)
            self.send_header("Location", "/error")
            self.send_header("Content-Length", len(body) + state.missing_bytes if body else 0)
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        settings.MESH_URL = f"http://127.0.0.1:{server.server_port}/"
        yield state
        server.shutdown()


@pytest.mark.parametrize("text", [XML, MTREES], ids=["xml", "mtrees"])
def test_a_stored_vocabulary_reads_back_the_same_and_is_stored_once(tmp_path, text):
    path = write_file(tmp_path, "mesh2025", text)

    first, again = actions.load_file(path), actions.load_file(path)

    assert first == again == Release.objects.get()
    assert list(queries.load_current_vocabulary()) == list(read_vocabulary(path))


def test_older_or_tree_only_release_is_used_only_on_request(tmp_path, capsys):
    for name, text in [("d2019.bin", D_BIN), ("desc2024.xml", XML), ("mtrees2025.bin", MTREES)]:
        call_command("mesh_load", write_file(tmp_path, name, text))
    call_command("mesh_load", write_file(tmp_path, "d.bin", D_BIN), year=2015)

    assert [each.year for each in Release.objects.all()] == [2025, 2024, 2019, 2015]
    assert str(queries.get_current_release()) == "MeSH 2024"
    assert "New results still use MeSH 2024" in capsys.readouterr().err

    call_command("mesh_load", tmp_path / "d2019.bin", use=True)

    assert queries.load_current_vocabulary().year == 2019


def test_upload_loads_in_a_job_and_an_invalid_one_shows_its_error(
    make_client, admin, run_jobs, settings
):
    client = make_client(admin)
    for name, content in [("desc2024.gz", GZIPPED_XML), ("<b>notes.txt", b"Dear all")]:
        client.post("/mesh/upload/", {"file": SimpleUploadedFile(name, content)})
    run_jobs(may_fail=True)

    page = client.get("/mesh/").text
    assert Release.objects.get().descriptor_count == 2
    assert "&lt;b&gt;notes.txt is not a MeSH descriptor file" in page
    assert "U.S. National Library of Medicine" in page
    assert list((settings.MEDIA_ROOT / "mesh").iterdir()) == []


def test_the_vocabulary_in_use_cannot_be_removed(make_client, admin, tmp_path):
    old, new = (
        actions.load_file(write_file(tmp_path, f"desc{year}", XML)) for year in (2023, 2024)
    )
    client = make_client(admin)

    client.post(f"/mesh/{old.pk}/use/")
    for release in (old, new):
        client.post(f"/mesh/{release.pk}/remove/")

    assert list(Release.objects.values_list("year", "current")) == [(2023, True)]


def test_fetch_downloads_the_newest_available_year(nlm_server, make_client, head, run_jobs):
    older = download.list_candidate_years(timezone.localdate())[1]
    nlm_server.files[f"/MESH_FILES/xmlmesh/desc{older}.gz"] = GZIPPED_XML
    client = make_client(head)

    client.get("/mesh/")
    assert nlm_server.requested_paths == []
    client.post("/mesh/fetch/")
    client.post("/mesh/fetch/")

    assert len(run_jobs()) == 1
    assert queries.get_current_release().year == older


def test_next_year_is_a_candidate_from_november():
    assert download.list_candidate_years(date(2026, 10, 31)) == [2026, 2025]
    assert download.list_candidate_years(date(2026, 11, 1)) == [2027, 2026]


def test_past_year_is_downloaded_from_its_archive_directory(nlm_server, capsys):
    nlm_server.files["/2019/xmlmesh/desc2019.xml"] = XML.encode()

    call_command("mesh_fetch", "2019")

    assert capsys.readouterr().out == "MeSH 2019: 2 descriptors.\n"


@pytest.mark.parametrize(
    ("year", "directory"), [(2002, "1999-2010"), (2010, "1999-2010"), (2011, "2011")]
)
def test_years_up_to_2010_are_downloaded_from_one_directory(nlm_server, year, directory):
    nlm_server.files[f"/{directory}/xmlmesh/desc{year}.gz"] = GZIPPED_XML

    actions.fetch_release(year)

    assert Release.objects.get().year == year


@pytest.mark.parametrize(
    ("fault", "code", "detail"),
    [
        ({"files": {}}, "mesh_year_not_found", "2019"),
        ({"status": 404}, "mesh_year_not_found", "2019"),
        ({"status": 503}, "download_failed", "503"),
        ({"missing_bytes": 50}, "download_failed", "127.0.0.1"),
        ({"files": {"/2019/xmlmesh/desc2019.gz": GZIPPED_XML[:-40]}}, "file_truncated", "desc2019"),
    ],
)
def test_failed_download_raises_and_stores_nothing(nlm_server, fault, code, detail):
    nlm_server.files["/MESH_FILES/xmlmesh/desc2019.gz"] = GZIPPED_XML
    vars(nlm_server).update(fault)

    with expect_user_error(code, match=detail):
        actions.fetch_release(2019)
    assert not Release.objects.exists()


def test_oversized_download_and_invalid_year_are_rejected(nlm_server, monkeypatch):
    nlm_server.files["/2019/xmlmesh/desc2019.gz"] = GZIPPED_XML
    monkeypatch.setattr(download, "MAX_BYTES", 100)

    with expect_user_error("file_too_large"):
        actions.fetch_release(2019)
    with expect_user_error("invalid_mesh_year", match="MeSH 19;"):
        actions.fetch_release(19)


def test_check_tags_are_set_by_name_entry_term_or_id(make_client, head, tmp_path):
    actions.load_file(write_file(tmp_path, "desc.xml", XML))
    client = make_client(head)

    refused = client.post("/mesh/check-tags/", {"tags": "Humans\nAstma"})
    assert "no descriptor id for “Astma”" in refused.text
    assert queries.get_current_check_tags() == DEFAULT_CHECK_TAGS

    client.post("/mesh/check-tags/", {"tags": " humans \r\n\r\nbronchial asthma; d005260"})
    assert list(queries.get_current_check_tags()) == ["D006801", "D001249", "D005260"]

    client.post("/mesh/check-tags/", {"default": ""})
    assert queries.get_current_check_tags() == DEFAULT_CHECK_TAGS


def test_only_those_who_may_load_a_vocabulary_are_offered_the_button(head, senior):
    def render_notice(user):
        return render_to_string("mesh/_missing.html", {"user": user, "csrf_token": "x"})

    assert "/mesh/fetch/" in render_notice(head)
    assert "/mesh/fetch/" not in render_notice(senior)
    assert "An admin or a section head can load one" in render_notice(senior)


def test_a_heading_is_added_from_the_type_ahead_by_keyboard(make_page, head, tmp_path):
    actions.load_file(write_file(tmp_path, "desc.xml", XML))
    page = make_page(head)
    page.goto("/mesh/check-tags/")

    page.get_by_label("Find a heading to add").press_sequentially("bronch")
    page.get_by_role("option", name="Asthma").wait_for()
    assert_accessible(page)
    page.keyboard.press("Enter")
    page.wait_for_function("() => document.getElementById('id_tags').value.endsWith('Asthma')")
    page.get_by_role("button", name="Save").click()

    page.get_by_text("Check tags 34").wait_for()
    assert_accessible(page)
