"""OpenID Connect, against a provider on loopback."""

import json
import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from allauth.socialaccount.models import SocialAccount
from django.test import Client
from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule
from oidc_provider_mock import run_server_in_thread

from metrics.api import tokens
from mtifl_eval.accounts.actions import create_user
from mtifl_eval.accounts.identities import get_identity, list_verified_emails
from mtifl_eval.accounts.models import AuditEvent, Role, User
from tests.accounts.state_machine import AccountMachine, get_signed_in_username
from tests.support.services import Site, create_http_session, find_free_port

pytestmark = pytest.mark.database_independent

LOGIN_PATH = "/accounts/oidc/institution/login/"
VERIFIED_HEAD = {"email": "head@example.org", "email_verified": True}
USERNAMES, SUBJECTS = st.sampled_from(AccountMachine.USERNAMES), st.sampled_from("123")


def invite_ann():
    create_user(username="ann", email="ann@example.org", roles=[Role.ADMIN])


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    with run_server_in_thread() as server:
        yield f"http://127.0.0.1:{server.server_port}"


def sign_on(site, provider, subject, **claims):
    client = create_http_session()
    client.put(f"{provider}/users/{subject}", json=claims).raise_for_status()
    page = client.get(f"{site.url}/accounts/login/").text
    action = re.search(r'action="([^"]*oidc[^"]*)"', page)[1]
    consent = client.post(site.url + action, {"csrfmiddlewaretoken": client.cookies["csrftoken"]})
    return client.post(consent.url, {"sub": subject})


def test_only_an_invited_and_verified_address_signs_on(tmp_path, provider):
    variables = {"MTIFL_OIDC_CLIENT_ID": "mtifl", "MTIFL_OIDC_CLIENT_SECRET": "for tests"}
    site = Site(tmp_path, MTIFL_OIDC_ISSUER=f"{provider}/", **variables)
    site.call("tests.accounts.test_sign_on:invite_ann")

    with site.serve("web"):
        uninvited = sign_on(site, provider, "1", email="eve@example.org", email_verified=True)
        unverified = sign_on(site, provider, "2", email="ann@example.org", email_verified=False)
        ann = sign_on(site, provider, "3", email="Ann@example.org", email_verified=True)
        renamed = sign_on(site, provider, "3", email="new@example.org", email_verified=True)

    assert "Ask an admin for an invitation" in uninvited.text
    assert "Ask an admin for an invitation" in unverified.text
    assert ann.url == renamed.url == f"{site.url}/overview/"


def configure_issuer(settings, url):
    settings.OIDC_ISSUER = url
    app = {"provider_id": "institution", "name": "Example University", "client_id": "mtifl"}
    app |= {"secret": "for tests", "settings": {"server_url": url}}
    settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [app]}}


@pytest.fixture
def issuer(db, provider, settings):
    configure_issuer(settings, provider)
    return provider


def authorize_subject(issuer, client, subject, claims, query=""):
    """Sign in at the provider, and return the callback URL that it redirects to."""
    with create_http_session() as browser:
        browser.put(f"{issuer}/users/{subject}", json=claims).raise_for_status()
        consent_url = client.post(LOGIN_PATH + query).url
        response = browser.post(consent_url, {"sub": subject}, allow_redirects=False)
    return response.headers["Location"]


def sign_on_as(issuer, subject, claims):
    client = Client()
    client.get(authorize_subject(issuer, client, subject, claims))
    return client


def request_link(issuer, client, subject):
    return client.get(
        authorize_subject(issuer, client, subject, {}, "?process=connect"), follow=True
    )


def test_a_second_subject_with_the_same_address_needs_an_unlink(issuer, admin, head, make_client):
    first = sign_on_as(issuer, "1", VERIFIED_HEAD)
    token, second = (
        tokens.create_token(user=head, name="Test"),
        sign_on_as(issuer, "2", VERIFIED_HEAD),
    )
    assert get_signed_in_username(first) == "head"
    assert "Ask an admin to unlink it" in second.get("/accounts/login/").text

    page = make_client(admin).get(f"/people/{head.pk}/").text
    unlink_path = re.search(r'action="([^"]*unlink[^"]*)"', page)[1]
    make_client(admin).post(unlink_path)
    second = sign_on_as(issuer, "2", VERIFIED_HEAD)
    make_client(admin).post(unlink_path)  # from a stale page

    assert (get_signed_in_username(first), tokens.find_token(token)) == (None, None)
    assert get_signed_in_username(second) == "head"
    events = AuditEvent.objects.filter(action__startswith="sign_on.").order_by("pk")
    assert list(events.values_list("action", "actor__username")) == [
        ("sign_on.linked", "head"),
        ("sign_on.refused", None),
        ("sign_on.unlinked", "admin"),
        ("sign_on.linked", "head"),
    ]


def test_of_two_identities_linked_by_an_earlier_release_the_first_signs_in(issuer, head):
    for subject in "12":
        SocialAccount.objects.create(user=head, provider="institution", uid=subject)

    clients = [sign_on_as(issuer, subject, VERIFIED_HEAD) for subject in "12"]

    assert list(map(get_signed_in_username, clients)) == ["head", None]


def test_the_same_subject_from_another_issuer_is_refused(issuer, head, settings):
    sign_on_as(issuer, "1", VERIFIED_HEAD)

    with run_server_in_thread() as server:
        configure_issuer(settings, other_issuer := f"http://127.0.0.1:{server.server_port}")
        clients = [sign_on_as(other_issuer, "1", {"email": "eve@example.org"}) for _ in range(2)]

    assert list(map(get_signed_in_username, clients)) == [None, None]


@pytest.mark.parametrize(
    ("id_token", "userinfo", "is_verified"),
    [
        ({}, {}, False),
        ({"xms_edov": True}, {}, True),  # Entra ID, with the optional claim
        ({"xms_edov": "1"}, {}, True),
        ({"xms_edov": False}, {}, False),
        ({"xms_edov": True, "email": "other@example.org"}, {}, False),
        ({"xms_edov": True, "email_verified": False}, {}, False),
        ({"xms_edov": True}, {"email_verified": False}, False),
        ({"email_verified": True}, {}, True),
        ({"email_verified": True, "sub": "2"}, {}, False),
        ({}, {"email_verified": "true"}, True),
        ({}, {"email_verified": "false"}, False),
        ({}, {"email_verified": None}, False),
    ],
)
def test_an_address_is_verified_only_by_a_claim_about_it(id_token, userinfo, is_verified):
    common = {"sub": "1", "email": "Ann@example.org"}
    claims = {"id_token": common | id_token, "userinfo": common | userinfo}

    emails = list_verified_emails(SocialAccount(uid="1", extra_data=claims))

    assert ("ann@example.org" in emails) == is_verified


def test_entra_id_signs_in_by_its_optional_claim(issuer, head):
    claims = {"email": head.email, "preferred_username": head.email}

    assert get_signed_in_username(sign_on_as(issuer, "1", claims)) is None
    assert get_signed_in_username(sign_on_as(issuer, "1", claims | {"xms_edov": True})) == "head"


def test_a_signed_in_user_links_an_identity_that_has_no_verified_address(issuer, head, make_client):
    client = make_client(head)
    assert f'action="{LOGIN_PATH}?process=connect"' in client.get("/accounts/me/").text

    assert "Linked to Example University" in request_link(issuer, client, "1").text
    assert get_signed_in_username(sign_on_as(issuer, "1", {})) == "head"


class IdentityMachine(AccountMachine):
    """A user has at most one identity, and only an unlink changes it."""

    def __init__(self, issuer):
        super().__init__()
        self.issuer, self.owners = issuer, {}

    def link_if_free(self, subject, name):
        if subject not in self.owners and name not in self.owners.values() and self.is_active[name]:
            self.owners[subject] = name

    @rule(
        subject=SUBJECTS,
        name=USERNAMES,
        claim=st.sampled_from(["email_verified", "xms_edov", None]),
    )
    def sign_on(self, subject, name, claim):
        claims = {"email": self.emails[name]} | ({claim: True} if claim else {})
        client = sign_on_as(self.issuer, subject, claims)

        if claim:
            self.link_if_free(subject, name)
        owner = self.owners.get(subject)
        assert get_signed_in_username(client) == (owner if self.is_active.get(owner) else None)

    @rule(subject=SUBJECTS, name=USERNAMES)
    def link_from_account_page(self, subject, name):
        client = Client()
        client.force_login(User.objects.get(username=name))
        request_link(self.issuer, client, subject)

        self.link_if_free(subject, name)
        assert get_signed_in_username(client) == (name if self.is_active[name] else None)

    @rule(name=USERNAMES)
    def unlink(self, name):
        if identity := get_identity(self.ids[name]):
            self.admin_client.post(f"/people/{self.ids[name]}/unlink/{identity.pk}/")
        self.owners = {subject: owner for subject, owner in self.owners.items() if owner != name}

    @rule(name=USERNAMES, is_active=st.booleans())
    def save_person(self, name, is_active):
        self.is_active[name] = is_active
        self.submit_person_form(name)

    @invariant()
    def check_stored_links(self):
        assert dict(SocialAccount.objects.values_list("uid", "user__username")) == self.owners
        assert User.objects.count() == 3


def test_generated_sign_ons_link_each_user_once(issuer):
    IdentityMachine.run_sequences(example_count=8, step_count=10, issuer=issuer)


@contextmanager
def serve_response(status, body):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    "discovery_response", [None, (503, ""), (200, "<p>Maintenance"), (200, json.dumps({}))]
)
def test_a_failing_provider_leads_back_to_the_password_form(
    issuer, admin, client, settings, discovery_response
):
    callback_url = authorize_subject(issuer, client, "1", VERIFIED_HEAD)

    with serve_response(*discovery_response or (200, "")) as url:
        configure_issuer(
            settings, url if discovery_response else f"http://127.0.0.1:{find_free_port()}"
        )
        pages = [client.post(LOGIN_PATH, follow=True), client.get(callback_url, follow=True)]

    for page in pages:
        assert "sign-in service is unreachable" in page.text
        assert 'name="password"' in page.text


def test_a_cancelled_or_repeated_callback_leads_back_to_the_password_form(issuer, admin, client):
    callback_url = authorize_subject(issuer, client, "1", {})

    cancelled = client.get(f"{callback_url}&error=access_denied", follow=True)
    repeated = client.get(callback_url, follow=True)

    assert 'name="password"' in cancelled.text
    assert "did not complete the sign-in" not in cancelled.text
    assert "did not complete the sign-in" in repeated.text
