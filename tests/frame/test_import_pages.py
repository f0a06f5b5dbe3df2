import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from metrics.api import tokens
from metrics.api.models import Token
from mtifl_eval.citations.formats.records import Record
from mtifl_eval.citations.models import Batch
from tests.review import cases


@pytest.fixture
def preview_file(admin, make_client, run_jobs):
    def upload_and_open(text):
        client, file = make_client(admin), SimpleUploadedFile("terms.csv", text.encode())
        url = client.post("/batches/upload/", {"files": file}).url
        run_jobs()
        return client, client.get(url)

    return upload_and_open


def test_a_batch_without_a_usable_record_cannot_be_imported(preview_file):
    client, response = preview_file("PMID,Title,MeSH\n0,A title,Asthma\n")
    client.post(f"/batches/{Batch.objects.get().pk}/confirm/")

    assert "No record can be imported: 1 would be skipped" in response.text
    assert ">Import</button>" not in response.text
    assert Batch.objects.get().state == Batch.State.PREVIEW


def test_the_preview_marks_unknown_names(preview_file):
    cases.load_mesh()
    _, response = preview_file("PMID,MeSH\n1,Asthma; Wheezles\n2,Asthma\n")

    assert [row[-1] for row in response.context["tables"][0].values()] == [
        "Not in MeSH",
        "Wheezles",
        None,
    ]


def test_a_finished_step_offers_the_next(admin, make_client):
    client, terms = make_client(admin), cases.parse_terms("Asthma")

    def import_and_open(source):
        cases.store_records([Record(pmid=1, terms=terms)], source)
        return client.get(Batch.objects.first().get_absolute_url()).text

    assert ">Load MeSH<" in import_and_open("MTI")
    cases.load_mesh()
    assert ">Upload reference terms<" in import_and_open("MTI")
    assert ">See the summary<" in import_and_open("MEDLINE")
    assert ">See the summary<" in client.get("/mesh/").text
    assert ">Compare with the reference<" in import_and_open("MTIX")


def test_a_head_renames_only_their_own_token(admin, head, make_client):
    for user in (admin, head):
        tokens.create_token(user=user, name="Old")
    client, rows = make_client(head), Token.objects.order_by("pk")
    responses = [client.post(f"/api/tokens/{row.pk}/rename/", {"name": "New"}) for row in rows]

    assert [response.status_code for response in responses] == [404, 302]
    assert [row.name for row in rows.all()] == ["Old", "New"]
