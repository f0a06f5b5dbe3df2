from collections.abc import Sequence

from django.db import transaction
from django.db.models import ProtectedError

from metrics.comparisons import updating
from metrics.comparisons.definitions import get_or_create_comparison, get_system_names
from metrics.comparisons.models import Comparison, SystemComparison, TrainingFrequencies
from metrics.scoring.options import DEFAULT_SCORING_OPTIONS, ScoringOptions
from mtifl_eval.accounts import audit
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.queries import list_used_methods
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core.errors import UserError
from mtifl_eval.jobs.actions import cancel_job, enqueue_job
from mtifl_eval.jobs.models import Job
from mtifl_eval.mesh.models import Release
from mtifl_eval.mesh.queries import get_current_release
from surveys.sampling.models import Sample

MAX_SYSTEMS = 8


@transaction.atomic
def create_comparison(
    *,
    first_line: Selection,
    final: Selection,
    name: str = "",
    sample: Sample | None = None,
    auto_update: bool = False,
    release: Release | None = None,
    options: ScoringOptions = DEFAULT_SCORING_OPTIONS,
    frequencies: TrainingFrequencies | None = None,
    user: User | None = None,
) -> Comparison:
    """Queue a comparison. If one with the same definition exists, queue an update of that one."""
    comparison, is_new = get_or_create_comparison(
        first_line,
        final,
        name=name,
        sample=sample,
        auto_update=auto_update,
        release=release,
        options=options,
        frequencies=frequencies,
        user=user,
    )
    if is_new:
        audit.record_event(user, "comparison.created", f"Created the comparison “{comparison}”.")
    elif auto_update and not comparison.auto_update:
        set_auto_update(comparison=comparison, auto_update=True, user=user)
    request_update(comparison=comparison, user=user)
    return comparison


def request_update(*, comparison: Comparison, user: User | None = None) -> None:
    enqueue_job(
        "comparisons.update",
        title=f"Comparing: {comparison}",
        key=comparison.job_key,
        user=user,
        comparison_id=comparison.pk,
    )


@transaction.atomic
def set_auto_update(*, comparison: Comparison, auto_update: bool, user: User | None) -> None:
    comparison.auto_update = auto_update
    comparison.save(update_fields=["auto_update"])
    state = "now" if auto_update else "no longer"
    audit.record_event(user, "comparison.changed", f"“{comparison}” is {state} monitored.")
    if auto_update:
        request_update(comparison=comparison, user=user)


@transaction.atomic
def delete_comparison(*, comparison: Comparison, user: User) -> None:
    """Delete `comparison`, and queue a job that deletes its rows in chunks."""
    if comparison.is_auto_created:
        raise UserError(
            "This comparison is created automatically and cannot be deleted; "
            "choose “Stop monitoring” instead.",
            code="comparison_auto_created",
        )
    pk = comparison.pk
    for job in Job.objects.filter(key=comparison.job_key):
        cancel_job(job=job)
    SystemComparison.objects.filter(comparisons=comparison).delete()
    try:
        comparison.delete()
    except ProtectedError as error:
        kinds = sorted({str(row._meta.verbose_name_plural) for row in error.protected_objects})
        raise UserError(
            f"This comparison cannot be deleted, because {' and '.join(kinds)} refer to it.",
            code="comparison_in_use",
        ) from None
    audit.record_event(user, "comparison.deleted", f"Deleted the comparison “{comparison}”.")
    enqueue_job(
        "comparisons.delete_rows", title=f"Deleting: {comparison}", user=user, comparison_id=pk
    )


@transaction.atomic
def create_system_comparison(
    comparisons: Sequence[Comparison], *, name: str = "", user: User | None = None
) -> SystemComparison:
    if not 2 <= len(set(comparisons)) <= MAX_SYSTEMS:
        raise UserError(
            f"Choose from 2 to {MAX_SYSTEMS} comparisons to set side by side.",
            code="invalid_system_count",
        )
    name = name or " / ".join(get_system_names(comparisons))
    system_comparison = SystemComparison.objects.create(name=name[:200], created_by=user)
    system_comparison.comparisons.set(comparisons)
    request_system_comparison(system_comparison, user=user)
    return system_comparison


@transaction.atomic
def set_baseline(
    system_comparison: SystemComparison, baseline: Comparison, *, user: User | None = None
) -> None:
    """Queue the comparison of the other members with `baseline`, which must be a member."""
    system_comparison.baseline = baseline
    system_comparison.save(update_fields=["baseline"])
    request_system_comparison(system_comparison, user=user)


def request_system_comparison(
    system_comparison: SystemComparison, *, user: User | None = None, update_fixed: bool = False
) -> None:
    """With `update_fixed`, the job also updates comparisons that have no automatic updates."""
    enqueue_job(
        "comparisons.compare_systems",
        title=f"Setting side by side: {system_comparison}",
        key=system_comparison.job_key,
        user=user,
        lineup_id=system_comparison.pk,
        update_fixed=update_fixed,
    )


def handle_import(**signal: object) -> None:
    if Comparison.objects.filter(auto_update=True).exists() or "Curated" in list_used_methods():
        enqueue_job(
            "comparisons.update_automatic",
            title="Updating monitored comparisons",
            key=updating.AUTO_UPDATE_JOB_KEY,
        )


def handle_removal(**signal: object) -> None:
    if Comparison.objects.exists():
        title = "Updating comparisons after a batch was removed"
        enqueue_job("comparisons.update_after_removal", title=title, key=updating.REMOVAL_JOB_KEY)


def resume_waiting_comparisons(**signal: object) -> None:
    """Queue each result that waits for a vocabulary and has not tried the current release."""
    if not (release := get_current_release()):
        return
    waiting = Comparison.objects.filter(keeps_release=False).exclude(vocabulary_issue="")
    waiting = waiting.exclude(release=release)
    system_comparisons = list(SystemComparison.objects.filter(comparisons__in=waiting).distinct())
    for comparison in waiting:
        request_update(comparison=comparison)
    for system_comparison in system_comparisons:
        request_system_comparison(system_comparison)
