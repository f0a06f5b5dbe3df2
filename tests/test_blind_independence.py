"""Two databases differ only in the arms of a user's blind work. Every response must be equal.

The citations are invented. Those in the blind work share one title and one term set, so the order
in which they are dealt does not show. Each database is shuffled with a different fixed seed, so a
response that depends on the shuffle fails every time. The last test covers the order itself.
"""

import random
import re
import shutil
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, date, datetime
from unittest.mock import patch

import pytest
import time_machine
from django.contrib.messages import get_messages
from django.contrib.messages.storage.cookie import CookieStorage
from django.core.cache import cache
from django.core.management import call_command
from django.db import transaction
from django.test import Client
from django.urls import resolve

from metrics.api import tokens
from metrics.comparisons.actions import create_comparison
from metrics.summaries.actions import create_profile
from mtifl_eval.accounts.access import is_open_while_blind
from mtifl_eval.accounts.actions import create_user
from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.formats.records import Record
from mtifl_eval.citations.route_allowlist import ALLOWED_ROUTES
from mtifl_eval.citations.selection import Selection
from mtifl_eval.jobs.runner import run_queued
from mtifl_eval.search.index.updating import get_index_directory
from surveys.rating.design import Design, save_draft
from surveys.rating.lifecycle import open_study
from surveys.review import actions as review_actions
from surveys.review import assigning
from surveys.review.queries import get_claimable_items
from tests.review import cases
from tests.support.crawl import crawl_site
from tests.test_access import list_route_urls

pytestmark = [
    pytest.mark.django_db(transaction=True, reset_sequences=True),
    pytest.mark.database_independent,
]

BLIND_COUNT, VISIBLE_COUNT = 8, 6
BLIND_PMIDS = [cases.PMID + index for index in range(BLIND_COUNT)]
# "Child" without "Humans" breaks a rule, so Rule checks has findings on the blind work.
BLIND_HEADINGS = ["Asthma/*drug therapy", "Child"]
SEARCH_URLS = [
    f"/citations/?{query}{download}"
    for query in [
        *(f"method={method}" for method in ["Automated", "Manual", "Curated"]),
        f"q={BLIND_PMIDS[0]}&method=Automated",
        "q=salbutamol&method=Manual",
        "heading=Child&method=Automated",
        "year=2023",
        "q=salbutamol.ti.%0A1+and+Child/",
        "q=indexingmethod_automated",
    ]
    for download in ["", "&download=citations.csv"]
] + [f"/search/?find={text}" for text in [BLIND_PMIDS[0], "salbutamol", "automated", "audit"]]
VOLATILE_TEXT = re.compile(
    r'name="csrfmiddlewaretoken" value="\w+"|[0-9a-f]{8}(-?[0-9a-f]{4}){4}[0-9a-f]{8}'
    r"|/accounts/link/[\w-]+"
)


@contextmanager
def seed_review_order(seed):
    generator = random.Random(seed)
    with (
        patch("surveys.review.items.random", generator),
        patch("surveys.review.assigning.random", generator),
    ):
        yield


def start_study(user, term_set_ids):
    colleague = create_user(username="colleague", roles=[Role.INDEXER])
    arms = [
        (name, Selection(source="MEDLINE", methods=(name,))) for name in ("Manual", "Automated")
    ]
    design = Design(
        name="Study", arms=arms, citations=BLIND_PMIDS, raters=[user, colleague], seed=1
    )
    open_study(save_draft(design))


def start_named_audit(user, term_set_ids):
    review_actions.create_audit(name="Audit", term_set_ids=term_set_ids, reviewers=[user])


def start_shared_audit(user, term_set_ids):
    review = review_actions.create_audit(name="Audit", term_set_ids=term_set_ids)
    assigning.claim_citation(review=review, reviewer=user)


def fill_standing_queue(user, term_set_ids):
    review_actions.enqueue_citations({(None, pk): "Rated badly" for pk in term_set_ids})


def build_database(start_work, blind_methods):
    """Return a user who holds every role, and whose blind work has `blind_methods`."""
    user = create_user(username="everything", roles=list(Role))
    cases.load_mesh()
    records = [
        cases.make_record(index, BLIND_HEADINGS, title="Salbutamol.", method=method)
        for index, method in enumerate(blind_methods)
    ] + [
        cases.make_record(
            BLIND_COUNT + index, method=["Manual", "Curated"][index % 2], completed=date(2023, 1, 9)
        )
        for index in range(VISIBLE_COUNT)
    ]
    term_set_ids = cases.store_records(records)
    first_line = cases.parse_terms(*cases.FIRST_LINE)
    cases.store_records([Record(pmid=record.pmid, terms=first_line) for record in records], "MTI")
    for method in ("Automated", "Manual"):
        if method in blind_methods or method == "Manual":
            final = Selection(source="MEDLINE", methods=(method,))
            create_comparison(first_line=Selection(source="MTI"), final=final, auto_update=True)
    groups = [
        (name, Selection(source="MEDLINE", methods=(name,))) for name in ("Manual", "Curated")
    ]
    create_profile(groups, user=user)
    start_work(user, term_set_ids[:BLIND_COUNT])
    assert [job.error for job in run_queued() if job.error] == []
    return user


def create_client(user):
    client = Client(
        headers={"Authorization": f"Bearer {tokens.create_token(user=user, name='Test')}"}
    )
    client.force_login(user)
    return client


def summarize_response(response):
    """Return the status, and the body with any redirect and any message for the next page."""
    parts = [response.getvalue().decode(errors="replace"), response.get("Location", "")]
    parts += [f"Message: {message}" for message in get_messages(response.wsgi_request)]
    return response.status_code, VOLATILE_TEXT.sub("", "\n".join(parts))


def collect_responses(user):
    """Return the status and body of every request that `user` can make, keyed by the request."""
    client, responses = create_client(user), {}

    def send_request(url, method="get"):
        with transaction.atomic():
            response = getattr(client, method)(url)
            transaction.set_rollback(True)
        client.cookies.pop(CookieStorage.cookie_name, None)
        responses[method, VOLATILE_TEXT.sub("", url)] = summarize_response(response)
        return response

    def is_comparable(url):
        return "xlsx" not in url  # a workbook holds its creation time; the CSV has the same rows

    list(crawl_site(send_request, max_per_pattern=3, should_follow=is_comparable))
    for url in [*list_route_urls(), *SEARCH_URLS, *(f"/citations/{pmid}/" for pmid in BLIND_PMIDS)]:
        send_request(url)
    for url in list_route_urls():
        send_request(url, "post")
    return responses


def collect_from_new_database(start_work, seed, automated_count, collect=collect_responses):
    call_command("flush", interactive=False, verbosity=0)
    cache.clear()
    # With the clock stopped, the index could not tell the new batches from the previous ones.
    shutil.rmtree(get_index_directory(), ignore_errors=True)
    with (
        time_machine.travel(datetime(2024, 1, 15, tzinfo=UTC), tick=False),
        seed_review_order(seed),
    ):
        return collect(build_database(start_work, generate_methods(seed, automated_count)))


def generate_methods(seed, automated_count):
    methods = ["Automated"] * automated_count + ["Manual"] * (BLIND_COUNT - automated_count)
    return random.Random(seed).sample(methods, BLIND_COUNT)


@pytest.mark.parametrize(
    ("start_work", "automated_counts"),
    [(start_study, (3, 5)), (start_named_audit, (0, 5)), (start_shared_audit, (8, 1))],
)
def test_no_response_depends_on_the_arms(start_work, automated_counts):
    first, second = (
        collect_from_new_database(start_work, seed, count)
        for seed, count in enumerate(automated_counts)
    )

    assert first.keys() == second.keys()
    for request in first:
        assert first[request][0] == second[request][0], request
        assert first[request][1].splitlines() == second[request][1].splitlines(), request
    open_routes = {url for url in list_route_urls() if is_open_while_blind(resolve(url).func)}
    assert {("get", VOLATILE_TEXT.sub("", url)) for url in open_routes} <= first.keys()
    assert first["get", "/citations/?method=Manual"][0] == 200
    assert first["get", "/comparisons/1/"][0] == first["get", "/api/v1/comparisons/1"][0] == 409
    assert any("\nMessage: " in body for _, body in first.values())


def test_only_allowlisted_routes_depend_on_the_methods_of_queued_citations():
    def collect_unlisted(user):
        client = create_client(user)
        urls = [url for url in list_route_urls() if resolve(url).view_name not in ALLOWED_ROUTES]
        # For this user the search box finds the comparisons' names, as their allowed list does.
        urls += [url for url in SEARCH_URLS if url != "/search/?find=automated"]
        return {url: summarize_response(client.get(url)) for url in urls}

    first, second = (
        collect_from_new_database(fill_standing_queue, seed, count, collect_unlisted)
        for seed, count in enumerate([0, 5])
    )

    assert first == second
    assert first["/citations/?method=Manual"][0] == 200
    assert first["/comparisons/1/citations/"][0] == 409


def test_the_databases_differ_for_a_user_who_is_not_blind():
    def collect_as_observer(user):
        client = create_client(create_user(username="observer", roles=[Role.HEAD]))
        urls = ["/citations/?method=Automated", "/api/v1/comparisons/1"]
        return [VOLATILE_TEXT.sub("", client.get(url).text) for url in urls]

    first, second = (
        collect_from_new_database(start_named_audit, 1, n, collect_as_observer) for n in (3, 5)
    )

    assert all(one != other for one, other in zip(first, second, strict=True))


@pytest.mark.parametrize("is_shared", [False, True])
def test_the_order_of_an_audit_follows_neither_pmid_nor_method(senior, is_shared):
    """A draw by method passes its term sets grouped by method, as here."""
    methods, audit_count = ["Automated", "Automated", "Manual", "Manual"], 80
    ids = cases.store_records(
        [cases.make_record(index, method=method) for index, method in enumerate(methods)]
    )
    counts = Counter()
    with seed_review_order(1), transaction.atomic():
        for _ in range(audit_count):
            reviewers = [] if is_shared else [senior]
            review = review_actions.create_audit(name="A", term_set_ids=ids, reviewers=reviewers)
            if is_shared:
                rows = get_claimable_items(review, senior).values_list("final", flat=True)
            else:
                rows = review.assignments.order_by("position").values_list("item__final", flat=True)
            counts.update(enumerate(rows))

    # Each of the 16 counts is binomial with n = 80 and p = 1/4: mean 20, standard deviation 3.9.
    assert len(counts) == 16
    assert all(8 <= count <= 32 for count in counts.values())
