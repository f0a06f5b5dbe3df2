import zipfile

import pytest

from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.actions import remove_batch
from mtifl_eval.citations.models import Batch
from mtifl_eval.operations.backup import write_backup
from surveys.corrections.models import Correction
from surveys.disclosure import get_disclosed_pmids
from surveys.review import actions, assigning
from surveys.review.queries import get_audit_queue
from tests.corrections.helpers import (
    LIST_URL,
    create_answered_audit,
    download_rows,
    list_values,
    post_state,
)
from tests.review import cases
from tests.review.cases import PMID, make_record
from tests.support.errors import expect_user_error

METHODS = ["Automated", "Curated", "Manual", ""]


@pytest.fixture
def review(senior):
    """Albuterol is too broad on four citations, which have `METHODS`."""
    records = [make_record(number, method=method) for number, method in enumerate(METHODS)]
    return create_answered_audit(senior, ["too_broad"], records=records)


def test_machine_output_is_counted_apart_from_other_indexing(client, review):
    def download_counts(name):
        rows = download_rows(client, "/corrections/counts/", name, review=review.pk)
        return [",".join(row.values()) for row in rows]

    error = "Albuterol,D000420,Remove,Too broad"
    assert download_counts("machine-output") == [f"{error},2,0,{PMID}; {PMID + 1}"]
    assert download_counts("other-indexing") == [
        f"Manual,{error},1,0,{PMID + 2}",
        f"Unknown,{error},1,0,{PMID + 3}",
    ]


def test_a_bulk_change_applies_only_to_what_the_page_listed(client, review):
    last_id = client.get(LIST_URL).context["last_id"]
    for query in ["method=Unknown", "method=Nonsense", f"q={'9' * 30}", "change=add"]:
        client.post(f"{LIST_URL}?{query}", {"state": "rejected", "last_id": last_id, "note": "=1"})
    client.post(LIST_URL, {"state": "fixed", "last_id": Correction.objects.get(pmid=PMID).pk})

    assert "Nothing was changed" in post_state(client, "fixed").text
    assert client.post(LIST_URL, {"state": "lost", "last_id": last_id}).status_code != 302
    assert list_values(client, "method", "state", "changed_by", "note") == [
        "Automated|fixed|head|",
        "Curated|open||",
        "Manual|open||",
        "|rejected|head|'=1",
    ]
    assert "2 of 4 corrections are open." in client.get(LIST_URL).text

    client.post(LIST_URL, {"state": "reported", "last_id": last_id})
    expected = ["fixed", "rejected", "reported", "reported"]
    assert list_values(client, "state", q="too broad") == expected


def test_a_message_has_the_open_corrections_for_its_recipient(client, senior, review):
    [first] = cases.store_records([make_record(0, ["Malus", *cases.FINAL], method="")], "MTI")
    pair = first, review.items.get(citation=PMID).final_id
    analysis = actions.create_analysis(name="One", pairs=[pair], reviewers=[senior])
    cases.save_answers(analysis.assignments.get(), ["incorrect"])

    def get_text(**query):
        return client.get("/corrections/message/", {"download": "txt", **query}).text

    text = get_text(to="nlm")
    assert text.startswith("Subject: MeSH indexing: 4 corrections to 4 citations\n")
    assert (
        f"{PMID} (indexing method: Automated)\n- Remove Albuterol. Reason: Too broad.\n\n" in text
    )
    assert f"broad.\n  2 citations. PMID {PMID}, {PMID + 1}\n" in get_text(to="developers")
    assert "Remove Malus [D027845]. Reason: Incorrect." in get_text(to="developers", about="MTI")

    url = "/corrections/message/?to=developers&about=MEDLINE"
    client.post(url, {"state": "reported", "last_id": client.get(url).context["last_id"]})
    assert list_values(client, "method", state="reported") == ["Automated", "Curated"]
    assert "2 corrections to 2 citations" in get_text(to="nlm")


def test_a_senior_sees_nothing_of_a_review_before_its_results(
    review, client, make_user, make_client
):
    client.get(LIST_URL)
    other = make_client(make_user("other", Role.SENIOR))
    correction = Correction.objects.earliest("pk")

    other.post(LIST_URL, {"disclose": "on"})
    other.post(LIST_URL, {"state": "fixed", "ids": correction.pk})
    assert download_rows(other) == []
    assert other.get(correction.get_absolute_url()).status_code == 404
    for url in [f"/reviews/{review.pk}/corrections/", f"/corrections/message/?review={review.pk}"]:
        assert other.get(url).url == cases.get_unblind_url(review)

    cases.post_unblind(other, review)
    assert list_values(other, "state") == ["open"] * 4
    assert "Too broad" in other.get(correction.get_absolute_url()).text


@pytest.mark.parametrize("roles", [[Role.HEAD], [Role.SENIOR], [Role.HEAD, Role.INDEXER]])
def test_seeing_a_correction_is_a_disclosure(senior, make_user, make_client, roles):
    ids = cases.store_records([make_record(0), make_record(1)])
    actions.enqueue_citations({(None, ids[0]): "Rated badly"})
    queue = get_audit_queue()
    cases.save_answers(assigning.claim_citation(review=queue, reviewer=senior), ["too_broad"])
    user = make_user("reader", *roles)
    client = make_client(user)

    if roles != [Role.HEAD]:  # they could be given blind work, so they are asked first
        page = client.get(LIST_URL).text
        assert "Show 1 correction" in page
        assert str(PMID) not in page
        assert get_disclosed_pmids(user.pk) == set()
        client.post(LIST_URL, {"disclose": "on"})

    assert str(PMID) in client.get(LIST_URL).text
    assert get_disclosed_pmids(user.pk) == {PMID}


def test_a_hidden_citation_is_in_no_list_count_or_message(client, review, assign_blind_work):
    client.get(LIST_URL)
    assign_blind_work(PMID, is_queued=True)

    for url in [LIST_URL, "/corrections/counts/", "/corrections/message/"]:
        page = client.get(url).text
        assert str(PMID + 1) in page
        assert str(PMID) not in page
    assert client.get(Correction.objects.get(pmid=PMID).get_absolute_url()).status_code == 404

    assign_blind_work(PMID)
    assert client.get(LIST_URL).status_code == 409


def test_decisions_are_kept_and_backed_up(client, admin, run_jobs, tmp_path):
    cases.store_records([make_record(0, ["*Asthma", "Child"])])
    run_jobs()
    [(value, *_)] = client.get("/corrections/accept/").context["rows"]
    client.post("/corrections/accept/", {"ids": value})
    post_state(client, "reported", "Humans", note="Case 7")

    with expect_user_error("batch_in_use"):
        remove_batch(batch=Batch.objects.get(), user=admin)
    write_backup(tmp_path / "backup.zip")
    with zipfile.ZipFile(tmp_path / "backup.zip") as archive:
        assert b"Case 7" in archive.read("tables/corrections_statechange.jsonl")
