from django.apps import apps
from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from mtifl_eval.accounts.access import Request, allow_roles, allow_signed_in, open_while_blind
from mtifl_eval.accounts.models import Role
from mtifl_eval.core.text import format_count
from mtifl_eval.core.view_errors import add_error_to_messages
from mtifl_eval.mesh import actions, queries
from mtifl_eval.mesh.check_tags import DEFAULT_CHECK_TAGS
from mtifl_eval.mesh.forms import CheckTagsForm, MeshFetchForm, MeshUploadForm
from mtifl_eval.mesh.heading_notes import find_heading_note
from mtifl_eval.mesh.models import Release

allow_mesh_managers = allow_roles(Role.ADMIN, Role.HEAD)
MAX_QUERY_LENGTH = 200


def _has_imported_batch() -> bool:
    # The citations app imports this one, so its model is found by name.
    return apps.get_model("citations.Batch").objects.filter(state="done").exists()


def _render_index(request: Request, **forms: MeshFetchForm | MeshUploadForm) -> HttpResponse:
    context = {
        "releases": Release.objects.annotate(has_scope_notes=Q(scopenotes__isnull=False)),
        "current": queries.get_current_release(),
        "next_step": "summary" if _has_imported_batch() else "upload",
        "job": queries.get_latest_job(),
        "check_tags": queries.get_current_check_tags(),
        "fetch_form": MeshFetchForm(),
        "upload_form": MeshUploadForm(),
    }
    return render(request, "mesh/index.html", context | forms)


@allow_mesh_managers
def list_releases(request: Request) -> HttpResponse:
    return _render_index(request)


@allow_mesh_managers
@require_POST
def fetch_release(request: Request) -> HttpResponse:
    form = MeshFetchForm(request.POST)
    if not form.is_valid():
        return _render_index(request, fetch_form=form)
    actions.queue_fetch(form.cleaned_data["year"], user=request.user)
    return redirect("mesh:index")


@allow_mesh_managers
@require_POST
def upload_release(request: Request) -> HttpResponse:
    form = MeshUploadForm(request.POST, request.FILES)
    if not form.is_valid():
        return _render_index(request, upload_form=form)
    file, year = form.cleaned_data["file"], form.cleaned_data["file_year"]
    actions.queue_upload(file, year=year, user=request.user)
    return redirect("mesh:index")


@allow_mesh_managers
@require_POST
def use_release(request: Request, pk: int) -> HttpResponse:
    release = get_object_or_404(Release, pk=pk)
    actions.use_release(release, user=request.user)
    messages.success(request, f"New results use {release}.")
    return redirect("mesh:index")


@allow_mesh_managers
@require_POST
def remove_release(request: Request, pk: int) -> HttpResponse:
    release = get_object_or_404(Release, pk=pk)
    with add_error_to_messages(request):
        actions.remove_release(release, user=request.user)
        messages.success(request, f"Removed {release}.")
    return redirect("mesh:index")


@allow_mesh_managers
def edit_check_tags(request: Request) -> HttpResponse:
    form = CheckTagsForm(request.POST if request.method == "POST" else None)
    if "default" in request.POST or form.is_valid():
        tags = DEFAULT_CHECK_TAGS if "default" in request.POST else form.cleaned_data["tags"]
        actions.set_check_tags(tags, user=request.user)
        messages.success(request, f"New results use {format_count(len(tags), 'check tag')}.")
        return redirect("mesh:index")
    return render(request, "mesh/check_tags.html", {"form": form})


@open_while_blind
@allow_signed_in
def suggest_descriptors(request: Request) -> HttpResponse:
    matches = queries.find_descriptors(request.GET.get("q", "")[:MAX_QUERY_LENGTH])
    results = [
        {"id": descriptor.id, "name": descriptor.name, "term": term} for descriptor, term in matches
    ]
    return JsonResponse({"results": results})


@open_while_blind
@allow_signed_in
def show_heading_note(request: Request) -> HttpResponse:
    """Return the HTML fragment that static/js/heading-note.js shows for the parameter `name`."""
    note = find_heading_note(request.GET.get("name", ""))
    return render(request, "mesh/note.html", {"note": note})
