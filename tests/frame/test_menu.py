from datetime import date

import pytest
from lxml import html

from mtifl_eval.accounts.models import Role
from surveys.rating.practice import get_or_create_practice as create_study_practice
from surveys.review import actions as review_actions
from surveys.review.practice import get_or_create_practice
from tests.rating import studies
from tests.review import cases


def read_links(response, path):
    return {link.text: link.get("href") for link in html.fromstring(response.text).xpath(path)}


def read_current_item(response):
    return list(read_links(response, "//nav[@id='menu']//a[@aria-current]"))


@pytest.mark.parametrize(
    ("roles", "expected"),
    [
        (
            list(Role),
            "Overview, My work, Citations, Rating studies, Comparisons, Reviews, Import, Settings",
        ),
        ([Role.SENIOR], "My work, Citations, Comparisons, Reviews"),
        ([Role.INDEXER], "My work, Suggest terms"),
    ],
)
def test_the_menu_lists_only_what_the_roles_open(make_user, make_client, roles, expected):
    response = make_client(make_user("someone", *roles)).get("/accounts/me/")

    assert ", ".join(read_links(response, "//nav[@id='menu']/ul[1]//a")) == expected


def test_an_item_opens_the_first_allowed_page_and_its_siblings_are_tabs(head, make_client):
    client = make_client(head)
    response = client.get("/mesh/")

    assert read_links(response, "//nav[@id='menu']//a")["Settings"] == "/overview/settings/"
    tabs = read_links(response, "//nav[@aria-label='Section']/a")
    assert tabs == {"Files": "/batches/", "MeSH": "/mesh/"}
    assert read_current_item(response) == ["Import"]
    assert read_links(client.get("/mesh/check-tags/"), "//nav[@aria-label='Section']/a") == {}


def test_a_practice_round_is_in_the_section_of_its_work(head, indexer, make_client):
    client = make_client(head)
    review = review_actions.create_audit(
        name="Audit", term_set_ids=cases.store_records([cases.make_record(0)])
    )
    studies.import_citations()
    study = studies.create_open_study([indexer], head)
    urls = [
        each.get_absolute_url()
        for each in (get_or_create_practice(review), create_study_practice(study, head))
    ]

    assert [read_current_item(client.get(url)) for url in urls] == [["Reviews"], ["Rating studies"]]


def test_a_librarian_with_every_role_lands_on_the_overview(make_user, make_client):
    assert make_client(make_user("librarian", *Role)).get("/").url == "/overview/"


def test_my_work_counts_each_kind_and_opens_the_chosen_study(senior, head, make_client):
    studies.import_citations()
    first = studies.create_open_study([senior], head, 4, due=date(2099, 1, 1))
    second = studies.create_open_study([senior], head, 2)
    term_set_ids = cases.store_records([cases.make_record(index) for index in range(3)])
    review_actions.create_audit(name="Of Automated", term_set_ids=term_set_ids, reviewers=[senior])
    client = make_client(senior)
    page = client.get("/work/").text

    # Two arms of 4 and two of 2.
    assert "12 citations to rate</strong> and <strong>3 citations to review" in page
    assert "Automated" not in page and first.name not in page
    assert f'href="/rate/?study={second.pk}"' in page
    for url, study in [("/rate/", first), (f"/rate/?study={second.pk}", second)]:
        assert str(studies.get_queue(study, senior)[0].key) in client.get(url).text
    assert "Nothing is waiting" in make_client(head).get("/work/").text


def test_my_work_lists_practice_and_then_differences_to_settle(
    senior, head, make_user, make_client
):
    reviewers = [senior, make_user("colleague", Role.SENIOR)]
    review = cases.make_audit(reviewers, [cases.make_record(0)])
    practice = get_or_create_practice(review)
    for pmid in (1, 2):
        practice.items.create(pmid=pmid, content={}, is_ready=True)
    head_client, settle_link = make_client(head), f'href="/reviews/{review.pk}/settle/"'

    assert "2 practice citations come first" in make_client(senior).get("/work/").text
    assert settle_link not in head_client.get("/work/").text
    for reviewer, answers in zip(reviewers, [["wrong_sense"], []], strict=True):
        cases.save_answers(cases.list_assignments(review, reviewer)[0], answers)
    assert settle_link in head_client.get("/work/").text
