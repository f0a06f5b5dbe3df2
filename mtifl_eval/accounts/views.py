from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.timezone import localtime
from django.views.decorators.http import require_POST

from mtifl_eval.accounts import actions, identities
from mtifl_eval.accounts.access import Request, allow_roles, allow_signed_in, open_while_blind
from mtifl_eval.accounts.forms import AuditFilterForm, UserForm, format_audit_action
from mtifl_eval.accounts.models import AuditEvent, Role, User
from mtifl_eval.core.view_errors import add_error_to_form
from mtifl_eval.reporting.pages import paginate_rows, render_page
from mtifl_eval.reporting.tables import Cell, Rows, Table


@open_while_blind
@allow_signed_in
def show_account(request: Request) -> HttpResponse:
    return render(request, "accounts/me.html", {"identity": identities.get_identity(request.user)})


@open_while_blind
@allow_roles(Role.ADMIN)
def list_users(request: Request) -> HttpResponse:
    users = User.objects.order_by("-is_active", "username")
    return render(request, "accounts/people.html", {"people": users})


@open_while_blind
@allow_roles(Role.ADMIN)
def edit_user(request: Request, pk: int | None = None) -> HttpResponse:
    existing = None if pk is None else get_object_or_404(User, pk=pk)
    form = UserForm(request.POST or None, instance=existing)
    if form.is_valid():
        with add_error_to_form(form):
            roles = form.cleaned_data["roles"]
            actions.save_user(user=form.instance, roles=roles, actor=request.user)
            if existing:
                return redirect("accounts:people")
            return _send_invitation(request, form.instance)
    identity = existing and identities.get_identity(existing)
    context = {"form": form, "person": existing, "identity": identity}
    return render(request, "accounts/person.html", context)


@open_while_blind
@allow_roles(Role.ADMIN)
@require_POST
def unlink_identity(request: Request, pk: int, identity_id: int) -> HttpResponse:
    user = get_object_or_404(User, pk=pk)
    identities.unlink_identity(user=user, identity_id=identity_id, actor=request.user)
    return redirect("accounts:person", pk)


@open_while_blind
@allow_roles(Role.ADMIN)
@require_POST
def renew_invitation(request: Request, pk: int) -> HttpResponse:
    return _send_invitation(request, get_object_or_404(User, pk=pk, is_active=True))


def _send_invitation(request: Request, user: User) -> HttpResponse:
    url, is_emailed = actions.invite_user(user=user, actor=request.user)
    context = {"person": user, "address": url, "emailed": is_emailed}
    return render(request, "accounts/invited.html", context)


def _iter_audit_rows(events: QuerySet[AuditEvent]) -> Rows:
    for event in events.iterator():
        timestamp = f"{localtime(event.at):%Y-%m-%d %H:%M:%S}"
        action = Cell(event.action, text=format_audit_action(event.action))
        yield timestamp, str(event.actor or "The service"), action, event.detail


@allow_roles(Role.ADMIN)
def show_audit_log(request: Request) -> HttpResponse:
    form = AuditFilterForm(request.GET)
    lookups = form.build_lookups()
    events = AuditEvent.objects.filter(**lookups).select_related("actor").order_by("-pk")
    page = paginate_rows(request, events)
    table = Table(
        key="audit-log",
        title="Events, newest first",
        columns=["When", "Who", "Action", "Detail"],
        rows=list(_iter_audit_rows(page.object_list)),  # type: ignore[arg-type]
        all_rows=lambda: _iter_audit_rows(events),
        empty="No event matches.",
    )
    return render_page(request, "accounts/audit.html", {"form": form, "table": table, "page": page})
