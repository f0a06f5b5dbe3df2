import pytest
from django.urls import get_resolver, path

from mtifl_eval.accounts.models import AuditEvent, Role
from mtifl_eval.accounts.renaming import build_rename_view
from surveys.checks.models import CustomRule

view = build_rename_view(CustomRule, "rule", Role.HEAD, return_route="checks:rules")
urlpatterns = [path("rename/<int:pk>/", view), *get_resolver("mtifl_eval.urls").url_patterns]
pytestmark = pytest.mark.urls(__name__)


@pytest.mark.parametrize(
    ("typed", "status", "stored"),
    [(" Rats ", 302, "Rats"), ("Cats", 200, "Mice"), ("", 200, "Mice")],
)
def test_only_a_valid_unused_name_is_stored_and_logged(head, make_client, typed, status, stored):
    rule, _ = (CustomRule.objects.create(name=name) for name in ("Mice", "Cats"))

    response = make_client(head).post(f"/rename/{rule.pk}/", {"name": typed})

    rule.refresh_from_db()
    assert (response.status_code, rule.name) == (status, stored)
    assert AuditEvent.objects.filter(action__endswith=".renamed").count() == (status == 302)
