"""The overview before any journal is monitored."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.actions import import_records
from mtifl_eval.citations.models import Batch
from tests.monitoring.journals import create_example_journals
from tests.summaries.test_pages import RECORDS

pytestmark = [pytest.mark.django_db, pytest.mark.database_independent]


def build_citation_fields():
    record = json.dumps({"pmid": 1, "headings": [{"name": "Gout"}]}).encode()
    return {"step": "citations", "files": SimpleUploadedFile("one.jsonl", record)}


def test_an_admin_is_led_from_mesh_to_the_summary(make_client, admin, run_jobs):
    client = make_client(admin)
    assert "Load this file" in client.get("/", follow=True).text
    assert "This field is required" in client.post("/overview/start/", {"step": "mesh"}).text

    tree = SimpleUploadedFile("mtrees2021.bin", b"Gout;C05\n")
    page = client.post("/overview/start/", {"step": "mesh", "file": tree}, follow=True).text
    assert "<progress" in page
    run_jobs()
    assert "MeSH 2021 is loaded" in client.get("/overview/").text

    assert "<progress" in client.post("/overview/start/", build_citation_fields(), follow=True).text
    run_jobs()
    assert "only one group, “Unknown”" in client.get("/overview/").text


def test_a_head_is_told_whom_to_ask_and_cannot_import(make_client, head, admin):
    client = make_client(head)

    assert f"Only an admin can import it: ask {admin}." in client.get("/overview/").text
    assert client.post("/overview/start/", build_citation_fields()).status_code == 403
    assert not Batch.objects.exists()


def test_the_next_steps_follow_the_data_and_the_roles(make_client, make_user, admin, run_jobs):
    def list_titles(client):
        run_jobs()
        return [step.title for step in client.get("/overview/").context["next_steps"]]

    client = make_client(make_user("librarian", Role.ADMIN, Role.HEAD))
    import_records(RECORDS[1:], name="First file")
    import_records(RECORDS[:1], source="Local")
    expected = ["Load MeSH", "Try a search", "Screen citations", "Run a rating study"]
    assert list_titles(client) == expected
    page = client.get("/overview/").text
    assert "Automated citations have a median of 1 heading, against" in page
    assert "Import of 99 records" in page

    import_records(RECORDS[:2], source="Local")
    expected = ["Load MeSH", "Compare two sources", "Try a search", "Import more files"]
    assert list_titles(make_client(admin)) == expected


def test_an_admin_who_is_not_a_head_sees_no_flag(make_client, admin):
    create_example_journals()

    assert "Falling J" not in make_client(admin).get("/overview/").text
