"""Claims and runs jobs. Several workers can receive the same job id, but only one claims it."""

import logging
import time

from django.db import Error, IntegrityError, transaction
from django.db.models import Case, F, Min, Q, QuerySet, When
from django.utils import timezone

from mtifl_eval.core import failures, locks
from mtifl_eval.core.disk import diagnose_full_disk
from mtifl_eval.core.errors import UserError
from mtifl_eval.jobs import dispatch, registry
from mtifl_eval.jobs.models import SUSPENDED, Job
from mtifl_eval.jobs.progress import JobCancelled, JobProgress, LeaseLost, compute_lease_expiry

logger = logging.getLogger(__name__)
MAX_ATTEMPTS = 3


def get_claimable_jobs() -> QuerySet[Job]:
    """Return jobs that are queued, suspended, or running with an expired lease."""
    abandoned = Q(state=Job.State.RUNNING, leased_until__lt=timezone.now())
    return Job.objects.filter(Q(state=Job.State.QUEUED) | SUSPENDED | abandoned)


def claim_job(job_id: int) -> Job | None:
    """Mark the job as running and take its lease. Return None if it cannot be claimed."""
    lease_fields = {
        "state": Job.State.RUNNING,
        "leased_until": compute_lease_expiry(),
        "awaited_lock": "",
        # A suspension is not an interruption, so resuming continues the same attempt.
        "attempts": F("attempts") + Case(When(SUSPENDED, then=0), default=1),
    }
    try:
        with transaction.atomic():
            is_claimed = get_claimable_jobs().filter(pk=job_id).update(**lease_fields)
            return Job.objects.get(pk=job_id) if is_claimed else None
    except IntegrityError:  # a job with the same key is running, and dispatches this one on exit
        return None


def call_handler(progress: JobProgress) -> tuple[Job.State, str]:
    """Call the job's handler. Return the job's final state and its error message."""
    job = progress.job
    try:
        job_type = registry.find_job_type(job.type_name)
        if job_type is None:
            raise LookupError(f"Job type {job.type_name!r} is not registered.")
        if job.cancel_requested:
            raise JobCancelled
        if job.attempts > MAX_ATTEMPTS:
            raise UserError(
                f"The job was interrupted {MAX_ATTEMPTS} times. See the server's log.",
                code="too_many_attempts",
            )
        job_type.handler(progress, **job.arguments)
    except JobCancelled:
        return Job.State.CANCELLED, ""
    except Exception as error:
        if failures.is_database_outage(error):
            raise  # the lease expires, and another worker claims the job
        reason = failures.describe_failure(error)
        if reason != str(error):  # a UserError needs no traceback
            logger.exception("Job %s failed: %s", job.pk, reason)
        return Job.State.FAILED, reason
    return Job.State.DONE, ""


def execute_job(job_id: int) -> Job | None:
    """Run one job in this process. Return it, or None if it could not be claimed."""
    job = claim_job(job_id)
    if job is None:
        return None
    progress = JobProgress(job)
    with progress.renew_lease():
        try:
            record_outcome(progress, *call_handler(progress))
        except LeaseLost:
            return job
        except locks.LockUnavailable as unavailable:
            progress.select_leased_row().update(awaited_lock=unavailable.name, sent=None)
            return job
    if job.key and (waiting := Job.objects.filter(key=job.key, state=Job.State.QUEUED).first()):
        dispatch.send_job(waiting.pk)
    return job


def record_outcome(progress: JobProgress, state: Job.State, error: str) -> None:
    job = progress.job
    job_type = registry.find_job_type(job.type_name)
    cleanup = job_type.cleanup if job_type else None
    if cleanup and state != Job.State.DONE and progress.select_leased_row().exists():
        try:
            cleanup(**job.arguments)
        except Exception as cleanup_error:
            if failures.is_database_outage(cleanup_error):
                raise
            # Otherwise the job would be claimed, and fail here, after every lease.
            logger.exception("The cleanup of job %s failed", job.pk)
    with transaction.atomic():
        is_recorded = progress.select_leased_row().update(
            state=state, error=error, finished=timezone.now()
        )
        hook = job_type.failure_hook if job_type else None
        if hook and is_recorded and state == Job.State.FAILED:
            hook(error, **job.arguments)


def handle_message(job_id: int) -> None:
    """Handle a broker message. A job that needs a held lock is suspended and frees the worker."""
    try:
        with locks.disable_blocking():
            if job := execute_job(job_id):
                dispatch.send_resumable_jobs()
                for starved_id in list_starved_jobs(job.type_name):
                    execute_job(starved_id)
                    dispatch.send_resumable_jobs()
    except (Error, OSError) as error:
        if not (message := diagnose_full_disk(error)):
            raise
        # The job's row cannot be written. `resend_jobs` sends the job again later.
        logger.error("Cannot run job %s: %s", job_id, message)


def list_starved_jobs(busy_type_name: str) -> list[int]:
    """Return the oldest queued job of each idle job type, if `busy_type_name` has a backlog.

    The broker is first in, first out, so these would wait for every file of a large upload.
    """
    queued = Job.objects.filter(state=Job.State.QUEUED).values_list("type_name")
    oldest_ids = dict(queued.annotate(Min("pk")))
    if oldest_ids.pop(busy_type_name, None) is None:
        return []
    running = set(Job.objects.filter(state=Job.State.RUNNING).values_list("type_name", flat=True))
    return sorted(pk for type_name, pk in oldest_ids.items() if type_name not in running)


def run_job_now(job: Job) -> None:
    """Run `job` here, or wait for the worker that has it. Raise UserError unless it succeeds."""
    while True:
        execute_job(job.pk)
        job.refresh_from_db()
        if not job.is_active:
            break
        time.sleep(0.05)
    if job.state != Job.State.DONE:
        raise UserError(job.error or f"{job.title} was cancelled.", code="job_failed")


def run_queued() -> list[Job]:
    """Run every claimable job in this process, including the jobs that they enqueue."""
    attempted_ids: list[int] = []
    while job := get_claimable_jobs().exclude(pk__in=attempted_ids).order_by("pk").first():
        attempted_ids.append(job.pk)
        execute_job(job.pk)
    return list(Job.objects.filter(pk__in=attempted_ids).order_by("pk"))
