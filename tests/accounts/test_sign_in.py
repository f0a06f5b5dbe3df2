from datetime import timedelta
from io import StringIO
from urllib.parse import urlsplit

import pytest
import time_machine
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from mtifl_eval.accounts import links
from mtifl_eval.accounts.models import AuditEvent, Link, Role, User
from tests.support.errors import expect_user_error

PASSWORD = "a long test phrase"


def get_url_path(url):
    return urlsplit(url.strip()).path


def get_session_user_id(client):
    return client.session.get("_auth_user_id")


def create_login_link(username):
    out = StringIO()
    call_command("login_link", username, stdout=out)
    return get_url_path(out.getvalue())


def test_the_first_admin_is_made_once(db, client):
    first, second = (get_url_path(links.create_link(Link.Purpose.FIRST_ADMIN)) for _ in "12")
    form = {"username": "ann", "password1": PASSWORD, "password2": PASSWORD}

    client.post(first, form)

    ann = User.objects.get()
    assert (ann.roles, get_session_user_id(client)) == ([Role.ADMIN, Role.HEAD], str(ann.pk))
    assert Client().post(second, form | {"username": "eve"}).status_code == 410
    assert User.objects.count() == 1


def test_a_sign_in_link_works_once(indexer, client):
    link = create_login_link("INDEXER")

    client.get(link)

    assert get_session_user_id(client) == str(indexer.pk)
    assert Client().get(link).status_code == 410


def test_a_sign_in_link_expires(indexer, client):
    link = create_login_link("indexer")

    with time_machine.travel(timezone.now() + timedelta(minutes=16)):
        assert client.get(link).status_code == 410


def test_deactivation_ends_sessions_and_links(indexer, make_client):
    link, signed_in_client = create_login_link("indexer"), make_client(indexer)
    User.objects.update(is_active=False)

    assert Client().get(link).status_code == 410
    assert "/accounts/login/" in signed_in_client.get("/accounts/me/").url
    with expect_user_error("unknown_user", match="indexer"):
        create_login_link("indexer")


def test_an_invitation_is_consumed_by_its_post_and_not_by_a_get(admin, make_client, mailoutbox):
    person = {"username": "bo", "email": "Bo@Example.org", "roles": ["is_senior", "is_indexer"]}
    page = make_client(admin).post("/people/new/", person)
    url = page.context["address"]
    assert mailoutbox[0].to == ["bo@example.org"]
    assert url in mailoutbox[0].body

    assert Client().get(get_url_path(url)).status_code == 200
    Client().post(get_url_path(url), {"new_password1": PASSWORD, "new_password2": PASSWORD})

    client = Client()
    client.post("/accounts/login/", {"login": "bo@example.org", "password": PASSWORD})
    bo = User.objects.get(username="bo")
    assert (get_session_user_id(client), bo.roles) == (str(bo.pk), [Role.SENIOR, Role.INDEXER])
    assert Client().get(get_url_path(url)).status_code == 410


def test_a_username_is_taken_in_any_letter_case(admin, make_client):
    page = make_client(admin).post("/people/new/", {"username": "ADMIN", "roles": ["is_head"]})

    assert "already has that username" in page.text


def test_the_last_admin_cannot_be_demoted(admin, make_client):
    form = {"username": "admin", "roles": ["is_head"], "is_active": "on"}

    assert "only admin" in make_client(admin).post(f"/people/{admin.pk}/", form).text
    assert User.objects.get().is_admin


def test_five_wrong_passwords_lock_out_even_the_right_one(admin, client):
    admin.set_password(PASSWORD)
    admin.save()
    for _ in range(5):
        client.post("/accounts/login/", {"login": "admin", "password": "a wrong guess"})

    page = client.post("/accounts/login/", {"login": "admin", "password": PASSWORD})

    assert get_session_user_id(client) is None
    assert "Too many failed login attempts" in page.text
    assert AuditEvent.objects.filter(action="sign_in.failed").count() == 5


def test_a_forgotten_password_is_reset_by_email(admin, client, mailoutbox):
    client.post("/accounts/password/reset/", {"email": "admin@example.org"})
    url = next(word for word in mailoutbox[0].body.split() if "/reset/key/" in word)

    form = client.get(get_url_path(url)).url
    client.post(form, {"password1": PASSWORD, "password2": PASSWORD})

    assert User.objects.get().check_password(PASSWORD)


def test_demo_sign_in_requires_demo_mode(admin, client, settings):
    assert client.post("/accounts/demo/", {"username": "admin"}).status_code == 404

    settings.DEMO = True
    client.post("/accounts/demo/", {"username": "admin"})
    assert get_session_user_id(client) == str(admin.pk)


@pytest.mark.parametrize(
    ("role", "expected_url"),
    [(Role.INDEXER, "/rate/"), (Role.SENIOR, "/work/"), (Role.ADMIN, "/overview/")],
)
def test_the_home_page_redirects_by_role(make_user, make_client, role, expected_url):
    assert make_client(make_user("someone", role)).get("/").url == expected_url


def test_the_audit_log_filters_and_downloads(admin, head, make_client):
    AuditEvent.objects.create(actor=head, action="study.opened", detail="=Opened <b>it</b>")
    client = make_client(admin)

    page = client.get("/audit-log/", {"actor": head.pk}).text
    csv = client.get("/audit-log/", {"text": "opened", "download": "audit-log.csv"}).getvalue()

    assert "=Opened &lt;b&gt;it&lt;/b&gt;" in page
    assert "admin: admin" not in page
    assert page.count("Study: opened") == 2  # in the filter and in the row
    assert csv.decode().splitlines()[1].endswith(",head,study.opened,'=Opened <b>it</b>")
