"""The preview of a batch, and the form that changes a file's mapping or confirms the import."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeVar

from django.contrib import messages
from django.forms import Form
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from mtifl_eval.accounts.access import Request, allow_roles
from mtifl_eval.accounts.models import Role
from mtifl_eval.citations import actions, blind, queries
from mtifl_eval.citations.formats.mapping import DROP, KEEP, FileMapping
from mtifl_eval.citations.importing.previews import (
    FilePreview,
    load_previews,
    load_upload_previews,
    redact_mapping,
)
from mtifl_eval.citations.mapping_form import MappingForm
from mtifl_eval.citations.models import Batch
from mtifl_eval.citations.views import tables
from mtifl_eval.citations.views.forms import BatchForm
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.view_errors import add_error_to_messages
from mtifl_eval.mesh.queries import get_current_release, load_current_vocabulary
from mtifl_eval.mesh.resolution import resolve_id_or_name

FormType = TypeVar("FormType", bound=Form)


def build_mapping_context(
    request: Request, mappings: Sequence[FileMapping], blocked_indexes: Sequence[int] = ()
) -> dict[str, Any]:
    """Select the mapping to show: that of `?file=`, or the first blocked one, or the first.

    A page shows one mapping, because a form for 100 files would exceed Django's limit on fields.
    """
    tabs = {
        index: mapping.file_name
        for index, mapping in enumerate(mappings)
        if index in blocked_indexes
        or any((mapping.settings, mapping.unused, mapping.notes, mapping.term_check))
    }
    context: dict[str, Any] = {
        "file_tabs": tabs,
        "blocked_indexes": blocked_indexes,
        "untrusted_files": [each.file_name for each in mappings if each.has_untrusted_terms],
    }
    if tabs:
        requested = [index for index in tabs if str(index) == request.GET.get("file")]
        index = next(iter([*requested, *blocked_indexes, *tabs]))
        is_redacted = blind.has_hidden_pmids(request.user)
        mapping = redact_mapping(mappings[index]) if is_redacted else mappings[index]
        context |= {"file_index": index, "mapping_form": MappingForm(mapping=mapping)}
    return context


def build_preview_context(request: Request, batch: Batch) -> dict[str, Any]:
    previews = load_previews(batch)
    blocked_indexes = [index for index, preview in enumerate(previews) if preview.error]
    context = build_mapping_context(request, [each.mapping for each in previews], blocked_indexes)
    shown = previews
    if "file_index" in context:
        preview = previews[context["file_index"]]
        file_settings = [each for each in preview.mapping.settings if each.option != "term"]
        shown = [preview] if file_settings else previews
        context |= {
            "file_error": "" if preview.mapping.questions else preview.error,
            "can_reset": any(each.is_overridden for each in file_settings),
            "lacks_vocabulary": bool(file_settings) and not get_current_release(),
        }
    methods: Counter[str] = sum((Counter(preview.method_counts) for preview in previews), Counter())
    hidden_pmids = blind.get_hidden_pmids(request.user)
    return context | {
        "question_count": sum(len(preview.mapping.questions) for preview in previews),
        "record_count": sum(preview.record_count for preview in previews),
        "withdrawn_count": sum(preview.withdrawn_count for preview in previews),
        "is_empty": _has_nothing_to_import(previews),
        "skipped_count": sum(preview.skipped_count for preview in previews),
        "methods": methods.most_common() if any(methods) else [],
        "tables": tables.build_preview_tables(batch, previews, shown, hidden_pmids),
        "cautions": {each.caution for each in previews if not each.mapping.has_untrusted_terms}
        - {""},
        "duplicates": queries.find_batches_with_same_file(batch),
        "form": BatchForm(initial={"name": batch.name, "source": batch.source_name}),
        "revision": _get_revision(batch),
        "sources": queries.get_used_sources(),
    }


def _has_nothing_to_import(previews: list[FilePreview]) -> bool:
    return not any(each.error or each.record_count or each.withdrawn_count for each in previews)


def _get_revision(batch: Batch) -> str:
    """Return a value that changes whenever a file of `batch` is read again."""
    return str(max((upload.job_id or 0 for upload in batch.uploads.all()), default=0))


@allow_roles(Role.ADMIN)
@require_POST
def submit_preview(request: Request, pk: int) -> HttpResponse:
    batch = get_object_or_404(Batch, pk=pk)
    if batch.state == Batch.State.FAILED:
        actions.retry_batch(batch=batch, user=request.user)
    elif batch.state == Batch.State.PREVIEW:
        with add_error_to_messages(request):
            return redirect(batch.get_absolute_url() + _apply_form(request, batch))
    return redirect(batch)


def _apply_form(request: Request, batch: Batch) -> str:
    """Read the posted file again or confirm `batch`. Return the query string of the next page."""
    data = request.POST
    if data.get("revision") not in (None, _get_revision(batch)):
        message = "The files were read again after that page was loaded; check this preview."
        raise UserError(message, code="preview_outdated")
    fields = _validate_form(BatchForm(data)).cleaned_data
    fields["user"] = request.user
    files = [(each, p.mapping) for each in batch.uploads.all() for p in load_upload_previews(each)]
    for index, (upload, mapping) in enumerate(files):
        if str(index) != data.get("file"):
            continue
        changes = _validate_form(MappingForm(data, mapping=mapping)).get_changes()
        is_reread = "reread" in data or "reset" in data
        if changes and not is_reread:
            messages.info(request, "You changed the mapping, so check the new preview first.")
        if changes or is_reread:
            reset, changes = "reset" in data, _drop_unknown_headings(request, changes)
            actions.reread_file(
                upload=upload, mapping=mapping, changes=changes, reset=reset, **fields
            )
            return f"?file={index}"
    if _has_nothing_to_import(load_previews(batch)):
        raise UserError("No record of this batch can be imported.", code="nothing_to_import")
    actions.confirm_batch(batch=batch, **fields)
    return ""


def _drop_unknown_headings(request: Request, changes: dict[str, str]) -> dict[str, str]:
    """Return `changes` without the terms mapped to a name that is not in MeSH, and report those."""
    valid = {}
    for key, value in changes.items():
        option, _, name = key.partition(":")
        is_heading = option == "term" and value not in (KEEP, DROP)
        if is_heading and not resolve_id_or_name(load_current_vocabulary(), value):
            messages.error(request, f"“{name}” was not mapped: “{value}” is not in MeSH either.")
        else:
            valid[key] = value
    return valid


def _validate_form(form: FormType) -> FormType:
    for errors in form.errors.values():
        raise UserError(str(errors[0]), code="invalid_form")
    return form
