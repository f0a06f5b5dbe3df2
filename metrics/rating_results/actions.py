"""Enqueues, computes and stores analyses of ratings."""

from typing import Any

import msgspec
from django.core.files import File
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from metrics.rating_results import descriptions, queries
from metrics.rating_results.models import RatingsUpload, StudyResult
from metrics.stats.analysis_types import Analysis
from mtifl_eval.accounts import audit
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.formats.mapping import FileMapper, FileMapping, ReadOptions
from mtifl_eval.citations.read_options import remember_mappings
from mtifl_eval.core.staleness import InputVersions
from mtifl_eval.jobs.actions import enqueue_job
from surveys.rating.models import Study


def request_result(study: Study) -> tuple[StudyResult, InputVersions]:
    """Return the stored result and the current input versions. Enqueue a job if they differ.

    Saving an answer only changes the versions; pages and the scheduler call this function. One
    job is enqueued for each set of versions, so a job that fails is not enqueued repeatedly.
    """
    result, _ = StudyResult.objects.get_or_create(study=study)
    versions = queries.read_study_versions(study)
    if result.is_stale(versions) and result.requested_versions != versions:
        with transaction.atomic():
            result.requested_versions = versions
            result.job = enqueue_job(
                "ratings.analyze_study",
                title=f"Analyse the ratings of {study}",
                key=f"results-{study.pk}",
                study_id=study.pk,
            )
            result.save(update_fields=["requested_versions", "job"])
    return result, versions


def handle_study_change(study: Study, has_renamed_arms: bool = False, **signal: Any) -> None:
    if has_renamed_arms:  # the stored analysis has the old names
        StudyResult.objects.filter(study=study).update(data="", computed_at=None)
    request_result(study)
    StudyResult.objects.filter(study=study, first_closed_at=None).update(
        first_closed_at=study.closed_at
    )


def compute_result(study: Study) -> None:
    from metrics.stats.analysis import analyze_ratings

    versions = queries.read_study_versions(study)
    study.refresh_from_db()
    analysis = analyze_ratings(queries.load_observations(study), queries.build_analysis_plan(study))
    if without_confounds := StudyResult.objects.filter(study=study, confounds__isnull=True):
        without_confounds.update(confounds=queries.find_confounds(study))
    # The answers' version only increases. A slow job must not overwrite a newer result.
    is_older = Q(computed_at=None) | Q(input_versions__answers__lte=versions["answers"])
    StudyResult.objects.filter(is_older, study=study).update(
        input_versions=versions, **_build_analysis_fields(analysis)
    )


def create_upload(*, file: File, name: str, margin: float, user: User | None) -> RatingsUpload:
    """Store `file`. It is analysed after `confirm_upload`."""
    file_name = file.name or "ratings"
    upload = RatingsUpload(
        name=name or file_name,
        file_name=file_name,
        margin=margin,
        created_by=user,
    )
    upload.file.save("ratings", file)
    return upload


@transaction.atomic
def confirm_upload(
    upload: RatingsUpload, mapping: FileMapping, reference: str, user: User | None
) -> None:
    """Store and remember `mapping`, discard any earlier analysis, and enqueue a new one."""
    if not upload.is_unconfirmed:
        description = f"Analysed upload {upload.pk} of ratings again, with a confirmed mapping."
        audit.record_event(user, "ratings.remapped", description)
    remember_mappings([mapping])
    RatingsUpload.objects.filter(pk=upload.pk).update(
        mapping=msgspec.to_builtins(mapping),
        reference=reference,
        data="",
        headline="",
        computed_at=None,
        job=enqueue_job(
            "ratings.analyze_upload",
            title="Analyse uploaded ratings",
            user=user,
            upload_id=upload.pk,
        ),
    )


def analyze_upload(upload: RatingsUpload) -> None:
    from metrics.rating_results.reader import read_ratings
    from metrics.stats.analysis import analyze_ratings

    mapper = FileMapper(upload.file_name, ReadOptions(upload.overrides))
    file = read_ratings(upload.file.path, mapper)
    analysis = analyze_ratings(file.answers, file.build_plan(upload.reference, upload.margin))
    # A slow job must not overwrite the result of a mapping that was confirmed after it started.
    RatingsUpload.objects.filter(pk=upload.pk, job=upload.job_id).update(
        mapping=msgspec.to_builtins(mapper.mapping),
        ignored_columns=file.ignored_columns,
        headline=descriptions.format_headline(analysis),
        **_build_analysis_fields(analysis),
    )


@transaction.atomic
def remove_upload(upload: RatingsUpload, user: User) -> None:
    audit.record_event(user, "ratings.removed", f"Removed upload {upload.pk} of ratings.")
    upload.delete()
    transaction.on_commit(lambda: upload.file.delete(save=False))


def _build_analysis_fields(analysis: Analysis) -> dict[str, Any]:
    return {"data": msgspec.json.encode(analysis).decode(), "computed_at": timezone.now()}
