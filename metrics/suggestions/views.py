from urllib.parse import quote

from django.contrib import messages
from django.core.cache import cache
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.crypto import salted_hmac
from django.views.decorators.http import require_POST

from metrics.comparisons.views.common import get_reference_notes
from metrics.recommender.methods import PAPER_LEVELS, RECOMMENDED_CITATIONS
from metrics.scoring.names import LEVELS
from metrics.suggestions import actions, elements, queries
from metrics.suggestions.forms import ExperimentForm, GeneTablesForm, PasteForm, RunForm, TrainForm
from metrics.suggestions.models import Experiment, GeneTables, IndexingModel, Run
from mtifl_eval.accounts.access import Request, allow_roles, allow_signed_in
from mtifl_eval.accounts.models import Role
from mtifl_eval.accounts.renaming import build_rename_view
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core.view_errors import add_error_to_form
from mtifl_eval.mesh.queries import get_current_release
from mtifl_eval.reporting.pages import render_page

PASTED_TIMEOUT_SECONDS = 7 * 24 * 3600

rename_experiment = build_rename_view(Experiment, "experiment", Role.ADMIN, Role.HEAD)


@allow_roles(Role.ADMIN, Role.HEAD)
def list_models(request: Request) -> HttpResponse:
    context = {
        "models": IndexingModel.objects.select_related("job"),
        "release": get_current_release(),
    }
    return render(request, "suggestions/models.html", context)


@allow_roles(Role.ADMIN)
def train_model(request: Request) -> HttpResponse:
    form = TrainForm(request.POST or None, initial={"gene_tables": GeneTables.objects.first()})
    if form.is_valid():
        with add_error_to_form(form):
            model = actions.create_model(
                name=form.cleaned_data["name"],
                selection=form.build_selection(),
                gene_tables=form.cleaned_data["gene_tables"],
                gene_options=form.get_gene_options(),
                user=request.user,
            )
            return redirect(model)

    context = {
        "form": form,
        "release": get_current_release(),
        "has_genes": GeneTables.objects.exists(),
    }
    return render(request, "suggestions/train.html", context)


@allow_roles(Role.ADMIN)
def upload_gene_tables(request: Request) -> HttpResponse:
    form = GeneTablesForm(request.POST or None, request.FILES or None)
    if form.is_valid():
        with add_error_to_form(form):
            actions.add_gene_tables(**form.cleaned_data, user=request.user)
            messages.success(request, "The gene tables are stored. Train a model to use them.")
            return redirect("suggestions:genes")

    context = {"form": form, "tables": GeneTables.objects.all()}
    return render(request, "suggestions/genes.html", context)


@allow_roles(Role.ADMIN)
@require_POST
def remove_gene_tables(request: Request, pk: int) -> HttpResponse:
    actions.remove_gene_tables(tables=get_object_or_404(GeneTables, pk=pk), user=request.user)
    return redirect("suggestions:genes")


@allow_roles(Role.ADMIN, Role.HEAD)
def show_model(request: Request, pk: int) -> HttpResponse:
    model = get_object_or_404(IndexingModel, pk=pk)
    context = {
        "model": model,
        "runs": model.runs.select_related("job", "output").prefetch_related("batches"),
        "experiments": model.experiments.select_related("job").defer("result"),
        "recommended_count": RECOMMENDED_CITATIONS,
        **get_reference_notes(model.training_selection),
    }
    return render(request, "suggestions/model.html", context)


@allow_roles(Role.ADMIN)
@require_POST
def delete_model(request: Request, pk: int) -> HttpResponse:
    actions.delete_model(model=get_object_or_404(IndexingModel, pk=pk), user=request.user)
    return redirect("suggestions:models")


@allow_roles(Role.ADMIN)
def start_run(request: Request, pk: int) -> HttpResponse:
    model = get_object_or_404(queries.list_trained_models(), pk=pk)
    form = RunForm(request.POST or None, model=model)
    if form.is_valid():
        actions.start_run(model=model, **form.cleaned_data, user=request.user)
        return redirect(model)
    return render(request, "suggestions/run.html", {"model": model, "form": form})


@allow_roles(Role.ADMIN, Role.HEAD)
@require_POST
def score_run(request: Request, pk: int) -> HttpResponse:
    return redirect(actions.score_run(run=get_object_or_404(Run, pk=pk), user=request.user))


@allow_roles(Role.ADMIN, Role.HEAD)
def start_experiment(request: Request, pk: int) -> HttpResponse:
    model = get_object_or_404(queries.list_trained_models(), pk=pk)
    form = ExperimentForm(
        request.POST or None, selection=Selection(source=model.training_selection.source)
    )
    if form.is_valid():
        with add_error_to_form(form):
            experiment = actions.start_experiment(
                model=model,
                selection=form.build_selection(),
                naming_a_gene=form.cleaned_data["naming_a_gene"],
                genetics_journals=form.cleaned_data["genetics_journals"],
                user=request.user,
            )
            return redirect(experiment)

    return render(request, "suggestions/new_experiment.html", {"model": model, "form": form})


@allow_roles(Role.ADMIN, Role.HEAD)
def show_experiment(request: Request, pk: int) -> HttpResponse:
    experiment = get_object_or_404(Experiment, pk=pk)
    context: dict[str, object] = {"experiment": experiment}
    context |= get_reference_notes(Selection.from_json(experiment.selection))
    if result := experiment.result:
        level = request.GET.get("level", "")
        level = level if level in PAPER_LEVELS else "heading"
        context |= {
            "headline": elements.build_headline(result),
            "level_table": elements.build_level_table(result, level),
            "table": elements.build_table_2(result),
            "published": elements.build_published_table(),
            "levels": {each: LEVELS[each] for each in PAPER_LEVELS},
            "level": level,
            "curve": elements.build_curve_chart(result, level),
            "difference_tables": [
                elements.build_difference_table(result, *m)
                for m in (("GRC", "PRC"), ("PRC", "GRC"))
            ],
        }
    return render_page(request, "suggestions/experiment.html", context)


@allow_signed_in
def suggest_for_text(request: Request) -> HttpResponse:
    """Show suggestions for pasted text.

    The text is too long for a URL, so it is cached under a digest that the URL contains. Each
    browser tab's page and downloads therefore use that tab's own text.
    """
    digest, has_expired = request.GET.get("pasted"), False
    if request.method == "POST":
        form = PasteForm(request.POST)
        if form.is_valid():
            fields = {name: request.POST.get(name, "") for name in form.fields}
            digest = salted_hmac(__name__, repr(fields), algorithm="sha256").hexdigest()[:32]
            cache.set(_get_cache_key(request, digest), fields, PASTED_TIMEOUT_SECONDS)
            return redirect(f"{request.path}?pasted={digest}#answer")
    else:
        form = PasteForm(cache.get(_get_cache_key(request, digest)) if digest else None)
        has_expired = digest is not None and not form.is_bound
    context = {
        "form": form,
        "has_models": queries.list_trained_models().exists(),
        "has_expired": has_expired,
    }
    if form.is_valid():
        from metrics.suggestions.pasting import build_paste_result

        with add_error_to_form(form):
            context["result"] = build_paste_result(**form.cleaned_data, user=request.user)

    return render_page(request, "suggestions/paste.html", context)


def _get_cache_key(request: Request, digest: str) -> str:
    return f"pasted:{request.user.pk}:{quote(digest[:32])}"
