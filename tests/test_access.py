"""Every address, as every role."""

import uuid

import pytest
from django.http import HttpResponse
from django.test import Client
from django.urls import get_resolver, path, reverse

from mtifl_eval.accounts.access import allow_signed_in
from mtifl_eval.accounts.models import Role
from surveys.rating.lifecycle import close_study
from surveys.review.actions import enqueue_citations
from surveys.review.queries import get_audit_queue
from tests.rating import studies
from tests.review import cases

A, H, S, I = Role.ADMIN, Role.HEAD, Role.SENIOR, Role.INDEXER  # noqa: E741
ANYONE, SIGNED_IN, TOKEN = "anyone", "signed in", "token"

# Who may open each app's pages, and then the pages that differ from their app.
APPS = {
    "": ANYONE,
    "accounts": {A},
    "jobs": {A, H},
    "mesh": {A, H},
    "citations": {A},
    "pubmed": {A},
    "sampling": {H},
    "practice": {H},
    "rating": {H},
    "results": {H},
    "review": {S},
    "findings": {H, S},
    "checks": {A, H, S},
    "corrections": {H, S},
    "comparisons": {A, H, S},
    "profiles": {A, H, S},
    "summaries": {A, H, S},
    "search_loss": {A, H, S},
    "monitoring": {H},
    "suggestions": {A},
    "api": {A, H},
    "manual": SIGNED_IN,
    "sources": {A},
    "site_search": SIGNED_IN,
    "work": {H, S, I},
    "v1": TOKEN,
}
EXCEPTIONS = [
    (ANYONE, "accounts:link accounts:demo v1:openapi-json v1:api-root"),
    (SIGNED_IN, "home account_change_password account_set_password accounts:me"),
    (SIGNED_IN, "mesh:suggest mesh:note suggestions:try"),
    ({I, S}, "rating:next rating:rate rating:answer rating:back rating:answers rating:hand_in"),
    ({A}, "jobs:list"),
    ({A, H}, "monitoring:home monitoring:start summaries:rename profiles:rename"),
    ({A, H}, "summaries:new summaries:edit summaries:change"),
    ({A, H}, "search_loss:delete checks:rules checks:rename_rule checks:delete_rule"),
    ({H}, "corrections:source"),
    ({I, S}, "practice:attempt"),
    ({H}, "review:new_analysis review:new_audit review:new_heading review:manage comparisons:send"),
    ({H}, "review:new_screening review:new_grading"),
    ({H, S}, "review:list review:differences review:settle"),
    ({A, H, S}, "jobs:detail citations:choices citations:search citations:detail"),
    ({A, H}, "citations:batches citations:batch citations:template profiles:new profiles:change"),
    ({A, H}, "comparisons:new comparisons:change comparisons:new_lineup comparisons:change_lineup"),
    ({A, H}, "comparisons:rename comparisons:rename_lineup search_loss:rename"),
    ({A, H}, "suggestions:models suggestions:model suggestions:score"),
    ({A, H}, "suggestions:new_experiment suggestions:experiment suggestions:rename_experiment"),
]


def iter_routes(patterns, namespace=""):
    for pattern in patterns:
        if hasattr(pattern, "url_patterns"):
            yield from iter_routes(pattern.url_patterns, pattern.namespace or namespace)
        else:
            name = f"{namespace}:{pattern.name}".lstrip(":")
            kinds = pattern.pattern.converters
            arguments = {
                each: uuid.UUID(int=1) if "UUID" in type(kinds.get(each)).__name__ else 999
                for each in pattern.pattern.regex.groupindex
            }
            exception = next(
                (allowed_roles for allowed_roles, names in EXCEPTIONS if name in names.split()),
                None,
            )
            yield reverse(name, kwargs=arguments), exception or APPS[namespace]


def list_route_urls():
    """Return the URL of every route but sign-out, for each of the first two row ids."""
    urls = [url for url, _ in iter_routes(get_resolver().url_patterns) if "logout" not in url]
    return list(dict.fromkeys(url.replace("999", row_id) for url in urls for row_id in "12"))


def classify_response(response):
    if response.status_code == 302 and response.url.startswith("/accounts/login/?next="):
        return "sign in"
    return "closed" if response.status_code in (401, 403) else "open"


@pytest.mark.parametrize("role", ["stranger", "no role", *Role])
@pytest.mark.database_independent
def test_each_address_opens_to_exactly_its_roles(role, make_user, make_client):
    user = make_user("someone", *([role] if role in list(Role) else []))
    client, wrong = Client(), []
    for url, allowed_roles in iter_routes(get_resolver().url_patterns):
        if allowed_roles == ANYONE or (
            role != "stranger"
            and allowed_roles != TOKEN
            and (allowed_roles == SIGNED_IN or role in allowed_roles)
        ):
            expected = {"open"}
        else:
            expected = {"closed", "sign in"}
        if role != "stranger" and "_auth_user_id" not in client.session:
            client = make_client(user)
        for response in (client.get(url), client.post(url)):
            assert "default-src 'none'" in response["Content-Security-Policy"]
            if response.status_code != 405 and classify_response(response) not in expected:
                wrong.append((response.request["REQUEST_METHOD"], url, response.status_code))

    assert wrong == []


urlpatterns = [
    path("forgotten/", lambda request: HttpResponse("A secret")),
    path("unmarked/", allow_signed_in(lambda request: HttpResponse("An indexing method"))),
    *get_resolver("mtifl_eval.urls").url_patterns,
]


@pytest.mark.urls(__name__)
def test_a_view_that_names_no_role_is_closed_to_all(make_user, make_client):
    assert make_client(make_user("everything", *Role)).get("/forgotten/").status_code == 403


@pytest.mark.urls(__name__)
def test_an_unmarked_view_is_closed_during_blind_work(head, make_client, assign_blind_work):
    client = make_client(head)
    assert client.get("/unmarked/").text == "An indexing method"

    assign_blind_work(1)
    response = client.get("/unmarked/")

    assert response.status_code == 409
    assert "An indexing method" not in response.text
    assert 'href="/rate/">Go to Study 1' in response.text


@pytest.mark.urls(__name__)
def test_an_unlisted_route_is_closed_until_queued_citations_are_given_up(senior, head, make_client):
    enqueue_citations(
        {(None, pk): "Rated badly" for pk in cases.store_records([cases.make_record(0)])}
    )
    client, queue = make_client(senior), get_audit_queue()
    response = client.get("/unmarked/")

    assert response.status_code == 409
    assert "1 citation waits for an audit" in response.text
    assert f'href="/reviews/{queue.pk}/unblind/"' in response.text
    assert client.get("/comparisons/").status_code == 200
    assert make_client(head).get("/unmarked/").status_code == 200

    cases.post_unblind(client, queue, includes_queued="on")
    assert client.get("/unmarked/").status_code == 200


@pytest.mark.urls(__name__)
def test_an_unlisted_route_is_closed_to_the_indexer_of_a_closed_study(indexer, head, make_client):
    studies.import_citations()
    close_study(studies.create_open_study([indexer], head), head)
    response = make_client(indexer).get("/unmarked/")

    assert response.status_code == 409
    assert "could be reopened" in response.text
