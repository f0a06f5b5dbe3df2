from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from mtifl_eval.accounts.access import Request, allow_roles
from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.forms import SelectionForm
from mtifl_eval.citations.queries import get_used_sources
from mtifl_eval.core.view_errors import add_error_to_form
from mtifl_eval.reporting.pages import paginate_rows, render_page
from mtifl_eval.reporting.tables import Cell, Column, Table
from surveys.sampling import actions
from surveys.sampling.deferral import allow_deferral, defer_large_draw
from surveys.sampling.forms import SampleForm
from surveys.sampling.models import Sample
from surveys.sampling.queries import has_seen_sample


@allow_roles(Role.HEAD)
def list_samples(request: Request) -> HttpResponse:
    return render(
        request, "sampling/list.html", {"page": paginate_rows(request, Sample.objects.all())}
    )


@allow_roles(Role.HEAD)
@allow_deferral("Drawing a sample")
def create_sample(request: Request) -> HttpResponse:
    data = request.POST if request.method == "POST" else None
    form, selection_form = SampleForm(data), SelectionForm(data, prefix="among")
    if form.is_valid() and selection_form.is_valid():
        name, user = form.cleaned_data["name"], request.user
        with add_error_to_form(form):
            if form.cleaned_data["how"] == "paste":
                pmids, description = form.cleaned_data["pmids"], form.cleaned_data["description"]
                return redirect(
                    actions.create_sample_from_pmids(
                        name=name, pmids=pmids, description=description, user=user
                    )
                )
            defer_large_draw(request)
            selection, plan = selection_form.build_selection(), form.build_plan()
            return redirect(
                actions.draw_sample(name=name, selection=selection, plan=plan, user=user)
            )
    context = {
        "form": form,
        "selection_form": selection_form,
        "has_citations": get_used_sources().exists(),
    }
    return render(request, "sampling/new.html", context)


@allow_roles(Role.HEAD)
def show_sample(request: Request, pk: int) -> HttpResponse:
    """A user who could rate or audit the sample sees its citations only after confirming."""
    sample, user = get_object_or_404(Sample, pk=pk), request.user
    if request.method == "POST":
        actions.record_sample_view(sample, user)
        return redirect(sample)
    # Saving a sample redirects here, and an admin who works alone may take either role later.
    could_judge = user.is_indexer or user.is_senior or (user.is_admin and sample.created_by == user)
    if could_judge and not has_seen_sample(sample, user):
        return render_page(request, "sampling/detail.html", {"sample": sample})
    actions.record_sample_view(sample, user)
    rows = sample.citations.order_by("pmid").values_list(
        "pmid", "title", "journal__name", "year", "volume", "issue"
    )
    page = paginate_rows(request, rows)
    table = Table(
        "sample",
        "Citations",
        [
            "PMID",
            "Title",
            "Journal",
            "Year",
            *(Column(label, is_download_only=True) for label in ("Volume", "Issue")),
        ],
        [[Cell(pmid, reverse("citations:detail", args=[pmid])), *rest] for pmid, *rest in page],
        all_rows=rows.iterator,
    )
    return render_page(
        request, "sampling/detail.html", {"sample": sample, "table": table, "page": page}
    )


@allow_roles(Role.HEAD)
@require_POST
def delete_sample(request: Request, pk: int) -> HttpResponse:
    actions.delete_sample(get_object_or_404(Sample, pk=pk), request.user)
    messages.success(request, "The sample was deleted. Its citations are still here.")
    return redirect("sampling:list")
