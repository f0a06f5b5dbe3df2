import pytest

from mtifl_eval.accounts.models import Role
from surveys.sampling.models import Sample
from tests.rating.studies import create_open_study, import_citations


@pytest.fixture
def client(head, make_client):
    import_citations()
    return make_client(head)


def list_member_pmids(name):
    return list(
        Sample.objects.get(name=name).members.order_by("pk").values_list("citation", flat=True)
    )


def test_a_seed_draws_the_same_sample_again(client):
    draw = {"how": "draw", "size": 6, "spread": "journal", "among-methods": "Manual"}
    for name, seed in [("First", 0), ("Again", 0), ("Other", 1)]:
        client.post("/samples/new/", draw | {"name": name, "seed": seed})

    assert list_member_pmids("First") == list_member_pmids("Again") != list_member_pmids("Other")
    assert [c.year for c in Sample.objects.get(name="First").citations.all()] == [1987] * 6


def test_pasted_pmids_that_are_not_here_are_listed(client):
    paste = {"name": "Mine", "how": "paste", "pmids": "PMID: 31415002\n31415001, 77"}
    page = client.post("/samples/new/", paste, follow=True).text

    assert list_member_pmids("Mine") == [31415001, 31415002]
    assert "not imported with terms (1): 77" in page
    assert "already a sample named" in client.post("/samples/new/", paste | {"name": "MINE"}).text


def test_only_a_sample_that_nothing_uses_can_be_deleted(client, indexer):
    used = create_open_study([indexer]).sample
    unused_url = client.post("/samples/new/", {"name": "Spare", "how": "draw", "size": 2}).url

    assert client.post(f"{used.get_absolute_url()}delete/").status_code == 409
    client.post(f"{unused_url}delete/")
    assert list(Sample.objects.all()) == [used]


def test_saving_a_sample_does_not_disclose_it_to_an_admin(make_user, make_client):
    import_citations(per_stratum=1)
    client = make_client(make_user("librarian", Role.ADMIN, Role.HEAD))

    response = client.post("/samples/new/", {"name": "A", "how": "draw", "size": 2}, follow=True)

    assert "Show the citations" in response.text
    assert not Sample.objects.get().seen_by.exists()


def test_a_sample_is_renamed_unless_another_has_the_name(client):
    for name in ("First", "Second"):
        url = client.post("/samples/new/", {"name": name, "how": "draw", "size": 2}).url

    assert "Another sample has this name" in client.post(f"{url}rename/", {"name": "FIRST"}).text
    client.post(f"{url}rename/", {"name": "Third"})
    assert [sample.name for sample in Sample.objects.all()] == ["Third", "First"]
