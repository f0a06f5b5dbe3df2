from collections.abc import Sequence
from typing import Any

from django.db import transaction

from metrics.comparisons.queries import find_latest_job
from metrics.comparisons.references import resolve_source
from metrics.summaries.computing import build_group_labels
from metrics.summaries.definitions import Definition
from metrics.summaries.models import Profile, Summary
from metrics.summaries.queries import read_summary_versions
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.queries import get_last_entry_id
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core.errors import UserError
from mtifl_eval.jobs.actions import enqueue_job
from mtifl_eval.jobs.models import Job
from surveys.sampling.models import Sample

DEFAULT_SUMMARY_NAME = "Summary by indexing method"


@transaction.atomic
def create_profile(
    groups: Sequence[tuple[str, Selection]],
    *,
    sample: Sample | None = None,
    user: User | None = None,
) -> Profile:
    """Queue a profile of two (name, selection) `groups`. An empty name gets a generated one."""
    first, second = (resolve_source(selection) for _, selection in groups)
    labels = [
        name or default_label
        for (name, _), default_label in zip(groups, build_group_labels(first, second), strict=True)
    ]
    if first == second:
        raise UserError(
            "The two groups are the same citations; set them apart by years or method.",
            code="identical_groups",
        )
    if labels[0] == labels[1]:
        raise UserError(
            f"Both groups are named “{labels[0]}”; give them different names.",
            code="duplicate_group_name",
        )
    profile = Profile.objects.create(
        name=" against ".join(labels)[:200],
        selections=[first.to_json(), second.to_json()],
        labels=labels,
        sample=sample,
        created_by=user,
    )
    request_update(profile=profile, user=user)
    return profile


def request_update(*, profile: Profile, user: User | None = None) -> None:
    title = f"Summarizing by journal: {profile}"
    enqueue_job(
        "summaries.update_journal_profile",
        title=title,
        key=profile.job_key,
        user=user,
        profile_id=profile.pk,
    )


def get_or_create_default_summary() -> Summary:
    summaries = Summary.objects.defer("result")
    return summaries.get_or_create(is_default=True, defaults={"name": DEFAULT_SUMMARY_NAME})[0]


@transaction.atomic
def save_summary(summary: Summary, *, definition: Definition, user: User | None = None) -> None:
    """Store a new `summary`, or a new name and `definition`, and queue its computation."""
    summary.definition = definition.to_json()
    summary.save(update_fields=["name", "definition"] if summary.pk else None)
    request_summary_update(summary, user=user)


def request_summary_update(summary: Summary, *, user: User | None = None) -> Job:
    return enqueue_job(
        "summaries.update_summary",
        title="Summarizing the indexing",
        key=summary.job_key,
        user=user,
        summary_id=summary.pk,
    )


def request_default_update(**signal: Any) -> None:
    request_summary_update(get_or_create_default_summary())


def request_update_if_stale(summary: Summary) -> Job | None:
    """Return the latest job of `summary`, after queueing one if the default summary needs it.

    A failed or cancelled job is not repeated until a user or an import asks for it.
    """
    job = find_latest_job(summary.job_key)
    is_due = summary.is_default and (not job or job.state == Job.State.DONE) and get_last_entry_id()
    if is_due and summary.is_stale(read_summary_versions(summary)):
        return request_summary_update(summary)
    return job
