import pytest

from metrics.site_search.finders import SiteSearch
from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.models import Batch
from surveys.review.actions import create_audit
from tests.rating import studies
from tests.review import cases

TITLES = ["Asthma and wheezing.", "Sjögren wheezes <b>twice</b>.", "Apples."]


@pytest.fixture
def term_set_ids(db):
    cases.load_mesh()
    records = [
        cases.make_record(index, title=title, journal=f"Wheeze J {'ABC'[index]}")
        for index, title in enumerate(TITLES)
    ]
    return cases.store_records(records, name="Wheeze upload")


def find_labels(text, user):
    groups = SiteSearch(text, user, slice(10)).find_groups()
    return {g.key: [result.label for result in g.results] for g in groups if g.key != "pages"}


def test_each_kind_is_found_by_the_starts_of_its_words(term_set_ids, head):
    assert find_labels("WHEEZ", head) == {
        "named": ["Wheeze upload"],
        "journals": ["Wheeze J A", "Wheeze J B", "Wheeze J C"],
        "titles": [TITLES[1], TITLES[0]],
    }
    assert find_labels("and asth", head)["titles"] == [TITLES[0]]
    assert find_labels("sjogren", head) == {"titles": [TITLES[1]]}
    assert find_labels("asthm", head)["headings"][0] == "Asthma"
    assert find_labels(f"PMID: {cases.PMID + 2}", head) == {"pmids": ["Apples."]}
    for text in ["", "w", "heez", '"(*', "9" * 20]:
        assert find_labels(text, head) == {}


def test_results_follow_the_roles(term_set_ids, senior, indexer):
    assert find_labels("wheez", senior).keys() == {"journals", "titles"}
    assert find_labels("wheez", indexer) == find_labels(str(cases.PMID), indexer) == {}


@pytest.mark.parametrize("is_queued", [False, True])
def test_hidden_citations_and_closed_pages_are_left_out(
    term_set_ids, head, assign_blind_work, is_queued
):
    assign_blind_work(cases.PMID, is_queued=is_queued)

    assert find_labels("wheez", head) == {
        **({"named": ["Wheeze upload"]} if is_queued else {}),
        "journals": ["Wheeze J B", "Wheeze J C"],
        "titles": [TITLES[1]],
    }
    assert find_labels(str(cases.PMID), head) == {}


def test_blind_work_matches_only_its_number(term_set_ids, head, make_user):
    librarian = make_user("librarian", *Role)
    studies.import_citations()
    study = studies.create_open_study([librarian], head, name="Secret arms")
    audit = create_audit(name="Secret method", term_set_ids=term_set_ids, reviewers=[librarian])

    # The third is the study's sample.
    assert find_labels("secret", head) == {"named": ["Secret arms", "Secret method", "Secret arms"]}
    assert find_labels("secret", librarian) == {}
    for name in (f"Study {study.pk}", f"Audit {audit.pk}"):
        assert find_labels(name, librarian)["named"] == [name]


def test_the_pages_state_totals_and_lead_to_every_result(term_set_ids, head, make_client):
    Batch.objects.bulk_create(Batch(name=f"Wheeze {number}") for number in range(59))
    client = make_client(head)
    response = client.get("/search/?find=wheez")
    titles = response.context["groups"][-1]

    assert "65 results" in response.text  # 60 batches, 3 journals and 2 titles
    assert "&lt;b&gt;twice" in response.text
    assert "Show 65 results" in client.get("/search/suggestions/?find=wheez").text
    assert client.get(titles.all_url).context["matches"].count == titles.total == 2
    last_page = client.get("/search/?find=wheez&group=named&page=2")
    assert len(last_page.context["groups"][0].results) == 10
    assert client.get(f"/search/?find={cases.PMID}").url == f"/citations/{cases.PMID}/"
