import re

from django.contrib import messages
from django.forms import Form
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from mtifl_eval.accounts.access import Request, allow_roles
from mtifl_eval.accounts.models import Role, User
from mtifl_eval.accounts.renaming import build_rename_view
from mtifl_eval.citations.blind import exclude_hidden, get_hidden_pmids
from mtifl_eval.citations.models import Batch
from mtifl_eval.core.view_errors import add_error_to_form, add_error_to_messages
from mtifl_eval.pubmed import actions, queries
from mtifl_eval.pubmed.forms import PmidsForm, QueryForm
from mtifl_eval.pubmed.models import Fetch, SavedQuery
from mtifl_eval.reporting.pages import paginate_rows, render_page
from mtifl_eval.reporting.tables import Cell, Table

PAGE_SIZE = 20

rename_query = build_rename_view(SavedQuery, "saved query", Role.ADMIN)


@allow_roles(Role.ADMIN)
def show_index(request: Request, **forms: Form) -> HttpResponse:
    context = {
        "query_form": QueryForm(),
        "pmids_form": PmidsForm(),
        "saved": [
            (query, queries.get_fetches().filter(saved_query=query).first())
            for query in SavedQuery.objects.all()
        ],
        "page": paginate_rows(request, queries.get_fetches(), PAGE_SIZE),
        "missing": build_missing_table(request.user),
    }
    return render_page(request, "pubmed/index.html", context | forms)


def build_missing_table(user: User) -> Table:
    visible = exclude_hidden(queries.list_missing_records(), user, "citation")
    records = visible.values_list("citation", "citation__title", "since")
    rows = [
        (
            Cell(pmid, reverse("citations:detail", args=[pmid])),
            title,
            Cell(since, text=f"{since.day}\u00a0{since:%b}\u00a0{since:%Y}"),
        )
        for pmid, title, since in records[: PAGE_SIZE + 1]
    ]
    note = "They were probably deleted. They still count in samples and comparisons."
    if rows[PAGE_SIZE:]:
        note += f" The latest {PAGE_SIZE} are shown; the downloads have all."
    name, title = "no-longer-in-pubmed", "Stored citations that PubMed no longer returns"
    columns = ["PMID", "Title", "Since"]
    return Table(name, title, columns, rows[:PAGE_SIZE], note=note, all_rows=lambda: records)


@allow_roles(Role.ADMIN)
@require_POST
def fetch_by_query(request: Request) -> HttpResponse:
    form = QueryForm(request.POST)
    if form.is_valid():
        fields = {name: value for name, value in form.cleaned_data.items() if value}
        action = actions.save_query if "every_days" in fields else actions.fetch_query
        with add_error_to_form(form, "name"):
            return redirect(action(**fields, user=request.user))
    return show_index(request, query_form=form)


@allow_roles(Role.ADMIN)
@require_POST
def fetch_by_pmids(request: Request) -> HttpResponse:
    if "batch" in request.GET:
        return _fetch_untrusted_records(request, request.GET["batch"])
    form = PmidsForm(request.POST, request.FILES)
    if form.is_valid():
        pmids, name = form.get_pmids(), form.cleaned_data["name"]
        with add_error_to_form(form, "pasted"):
            return redirect(actions.fetch_pmids(pmids=pmids, name=name, user=request.user))
    return show_index(request, pmids_form=form)


def _fetch_untrusted_records(request: Request, batch_id: str) -> HttpResponse:
    if not re.fullmatch("[0-9]{1,9}", batch_id):
        raise Http404
    batch = get_object_or_404(Batch, pk=batch_id)
    with add_error_to_messages(request):
        return redirect(actions.fetch_untrusted_records(batch=batch, user=request.user))
    return redirect(batch)


@allow_roles(Role.ADMIN)
def show_fetch(request: Request, pk: int) -> HttpResponse:
    fetch = get_object_or_404(Fetch.objects.defer("pmids", "changed"), pk=pk)
    hidden = get_hidden_pmids(request.user)
    rows = [(pmid,) for pmid in fetch.missing if pmid not in hidden]
    note = "PubMed gives no reason. Such a PMID is mistyped, or its record has been withdrawn."
    if rows[PAGE_SIZE:]:
        note += f" The first {PAGE_SIZE} are shown; the downloads have all."
    name, title = "not-returned", "PMIDs that PubMed did not return"
    missing = Table(name, title, ["PMID"], rows[:PAGE_SIZE], note=note, all_rows=lambda: rows)
    context = {"fetch": fetch, "missing": missing, "refetch_count": len(fetch.refetch_pmids)}
    context["new_count"] = fetch.requested - len(fetch.refetch_pmids)
    return render_page(request, "pubmed/fetch.html", context)


@allow_roles(Role.ADMIN)
@require_POST
def run_query(request: Request, pk: int) -> HttpResponse:
    query = get_object_or_404(SavedQuery, pk=pk)
    return redirect(actions.run_query(query=query, user=request.user))


@allow_roles(Role.ADMIN)
@require_POST
def pause_query(request: Request, pk: int) -> HttpResponse:
    query = get_object_or_404(SavedQuery, pk=pk)
    actions.set_paused(query=query, paused="resume" not in request.POST, user=request.user)
    return redirect("pubmed:index")


@allow_roles(Role.ADMIN)
@require_POST
def delete_query(request: Request, pk: int) -> HttpResponse:
    query = get_object_or_404(SavedQuery, pk=pk)
    actions.delete_query(query=query, user=request.user)
    messages.success(request, f"Deleted the saved query “{query}”. Its batches stay.")
    return redirect("pubmed:index")
