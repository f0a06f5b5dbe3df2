from typing import Any, NamedTuple

from django.db.models import Count
from django.http import FileResponse, Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from mtifl_eval.accounts.access import Request, allow_roles
from mtifl_eval.accounts.models import Role
from mtifl_eval.accounts.renaming import build_rename_view
from mtifl_eval.citations import actions, blind, queries
from mtifl_eval.citations.formats import template
from mtifl_eval.citations.importing import undo
from mtifl_eval.citations.models import Batch, Outcome, Upload
from mtifl_eval.citations.views import previews, tables
from mtifl_eval.citations.views.forms import UploadForm
from mtifl_eval.core.disk import describe_full_disk
from mtifl_eval.core.text import format_count
from mtifl_eval.core.view_errors import add_error_to_form, add_error_to_messages
from mtifl_eval.jobs.models import Job
from mtifl_eval.mesh.queries import get_current_release
from mtifl_eval.reporting.pages import build_spreadsheet_response, paginate_rows, render_page

rename_batch = build_rename_view(Batch, "batch", Role.ADMIN)


@allow_roles(Role.ADMIN, Role.HEAD)
def list_batches(request: Request) -> HttpResponse:
    batches = Batch.objects.select_related("created_by").prefetch_related("files__source")
    deleted = batches.filter(state__in=[Batch.State.CANCELLED, Batch.State.REMOVED])
    omitted_count = 0
    if "all" not in request.GET:
        batches, omitted_count = batches.exclude(pk__in=deleted), deleted.count()
    files = queries.get_imported_files().exclude(methods={}).order_by()
    batch_counts = dict(files.values_list("source").annotate(Count("batch", distinct=True)))
    machine_sources = set(queries.get_machine_sources())
    context = {
        "page": paginate_rows(request, batches),
        "omitted_count": omitted_count,
        "sources": [
            (source, source in machine_sources, batch_counts.get(source.pk, 0))
            for source in queries.get_used_sources()
        ],
    }
    return render(request, "citations/batches.html", context)


@allow_roles(Role.ADMIN)
def upload_files(request: Request) -> HttpResponse:
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    if form.is_valid():
        fields = form.cleaned_data.copy()
        files = [(file.name, file) for file in fields.pop("files")]
        preview = "now" not in request.POST
        with add_error_to_form(form, "files"):
            return redirect(
                actions.queue_files(files, user=request.user, preview=preview, **fields)
            )
    context = {"form": form, "sources": queries.get_used_sources()}
    return render(request, "citations/upload.html", context)


@allow_roles(Role.ADMIN, Role.HEAD)
def download_template(request: Request) -> HttpResponse:
    kind = "csv" if "csv" in request.GET else "xlsx"
    return build_spreadsheet_response(
        f"citations-template.{kind}", [template.COLUMNS, *template.ROWS]
    )


@allow_roles(Role.ADMIN, Role.HEAD)
def show_batch(request: Request, pk: int) -> HttpResponse:
    batch = get_object_or_404(Batch.objects.select_related("job", "created_by"), pk=pk)
    uploads = list(batch.uploads.select_related("job"))
    progress = _get_batch_progress(batch, uploads)
    context: dict[str, Any] = {"batch": batch, "progress": progress}
    if progress.is_active:
        context["disk_warning"] = describe_full_disk()
    if "HX-Request" in request.headers:
        if not progress.is_active or request.GET.get("state") != batch.state:
            return HttpResponse(headers={"HX-Refresh": "true"})
        return render(request, "citations/_progress.html", context)

    context["uploads"] = uploads
    context["has_hidden_pmids"] = blind.has_hidden_pmids(request.user)
    if batch.state == Batch.State.PREVIEW:
        context |= previews.build_preview_context(request, batch)
    elif batch.state == Batch.State.DONE:
        context |= _build_outcome_context(request, batch)
    return render_page(request, "citations/batch.html", context)


class BatchProgress(NamedTuple):
    """The combined progress of the jobs of a batch's current stage."""

    is_active: bool
    percent: int | None
    message: str
    stopped_jobs: list[Job]  # failed or cancelled jobs that the batch still depends on


def _get_batch_progress(batch: Batch, uploads: list[Upload]) -> BatchProgress:
    if batch.state == Batch.State.READING:
        jobs = [upload.job for upload in uploads if upload.job]
        unread = [upload for upload in uploads if upload.preview is None]
        unread_bytes = sum(each.size - (each.job.done if each.job else 0) for each in unread)
        total_bytes = sum(upload.size for upload in uploads) or 1
        percent: int | None = 100 - 100 * unread_bytes // total_bytes
        summary = f"{len(uploads) - len(unread)} of {len(uploads)} files read"
        message = summary if len(uploads) > 1 else "Reading"
    elif batch.job:
        jobs, percent, message = [batch.job], batch.job.percent, batch.job.message
    else:
        message = f"Importing from the command line: {format_count(batch.total, 'record')} so far"
        return BatchProgress(batch.is_in_progress, None, message, [])
    if all(job.state == Job.State.QUEUED for job in jobs):
        percent, message = None, "Waiting for a worker"
    stopped_jobs = [job for job in jobs if job.state in (Job.State.FAILED, Job.State.CANCELLED)]
    if batch.state in (Batch.State.FAILED, Batch.State.CANCELLED, Batch.State.REMOVED):
        return BatchProgress(False, None, "", [])
    return BatchProgress(any(job.is_active for job in jobs), percent, message, stopped_jobs)


def _build_outcome_context(request: Request, batch: Batch) -> dict[str, Any]:
    entries = blind.exclude_hidden(batch.entries.all(), request.user, "pmid")
    if (outcome := request.GET.get("outcome", "")) in tuple(Outcome):
        entries = entries.filter(outcome=outcome)
    page = paginate_rows(request, tables.select_entry_rows(entries), 25)
    files = batch.files.select_related("source")
    mappings = [file.get_mapping() for file in files]
    return previews.build_mapping_context(request, mappings) | {
        "outcome": outcome,
        "page": page,
        "entry_table": tables.build_entry_table(batch, entries, list(page)),
        "files": files,
        "next_step": _choose_next_step(batch),
        "cautions": {file.caution for file in files} - {""},
    }


def _choose_next_step(batch: Batch) -> str:
    """Return the step that _next_step.html offers after the import of `batch`."""
    if batch.total == batch.skipped:
        return "upload"
    if not get_current_release():
        return "mesh"
    if not queries.get_final_sources().exists():
        return "reference"
    is_suggested = queries.get_machine_sources().filter(files__batch=batch).exists()
    return "comparison" if is_suggested else "summary"


@allow_roles(Role.ADMIN)
@require_POST
def cancel_batch(request: Request, pk: int) -> HttpResponse:
    batch = get_object_or_404(Batch, pk=pk)
    with add_error_to_messages(request):
        actions.cancel_batch(batch=batch, user=request.user)
    return redirect(batch)


@allow_roles(Role.ADMIN)
def remove_batch(request: Request, pk: int) -> HttpResponse:
    """On GET, show what the removal would delete, which is too slow for the batch's own page."""
    batch = get_object_or_404(Batch, pk=pk)
    if request.method == "POST":
        with add_error_to_messages(request):
            actions.remove_batch(batch=batch, user=request.user)
    elif batch.state == Batch.State.DONE:
        context = {
            "batch": batch,
            "dependents": undo.list_dependent_models(batch),
            "citation_count": undo.count_deleted_citations(batch),
        }
        return render(request, "citations/remove.html", context)
    return redirect(batch)


@allow_roles(Role.ADMIN)
def download_original(request: Request, pk: int) -> FileResponse:
    upload = get_object_or_404(Upload, pk=pk, batch__state=Batch.State.DONE)
    if not upload.absolute_path.is_file():
        raise Http404
    return FileResponse(
        upload.absolute_path.open("rb"),
        as_attachment=True,
        filename=" ".join(upload.name.split()),
        content_type="application/octet-stream",
    )
