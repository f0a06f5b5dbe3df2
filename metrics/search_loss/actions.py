from hashlib import sha256

import msgspec
from django.db import transaction
from django.utils.text import Truncator

from metrics.comparisons.models import Comparison
from metrics.search_loss import queries
from metrics.search_loss.models import Analysis, Kind
from mtifl_eval.accounts import audit
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.selection import Selection
from mtifl_eval.jobs.actions import enqueue_job
from mtifl_eval.jobs.models import Job

MAX_NAME_LENGTH = 100


@transaction.atomic
def create_analysis(
    *,
    kind: Kind,
    name: str,
    query: str = "",
    reference: str = "",
    selection: Selection | None = None,
    comparison: Comparison | None = None,
    user: User | None = None,
) -> Analysis:
    """Return the analysis with this definition, and queue it unless its result is current."""
    selection = selection or Selection()
    analysis, _ = Analysis.objects.get_or_create(
        identity=compute_identity(kind.value, query, reference, selection, comparison),
        defaults={
            "name": Truncator(" ".join(name.split())).chars(MAX_NAME_LENGTH)[:200],
            "kind": kind,
            "query": query,
            "reference": reference,
            "selection_json": selection.to_json(),
            "comparison": comparison,
        },
    )
    if not queries.is_current(analysis):
        request_update(analysis=analysis, user=user)
    return analysis


def compute_identity(
    kind: str, query: str, reference: str, selection: Selection, comparison: Comparison | None
) -> str:
    definition = [kind, query, reference, selection, comparison and comparison.pk]
    return sha256(msgspec.json.encode(definition)).hexdigest()


def request_update(*, analysis: Analysis, user: User | None) -> Job:
    return enqueue_job(
        "search_loss.update_analysis",
        title="Counting what a search loses",  # the name can hold a PMID that the blind hides
        key=analysis.job_key,
        user=user,
        analysis_id=analysis.pk,
    )


@transaction.atomic
def delete_analysis(*, analysis: Analysis, user: User) -> None:
    audit.record_event(user, "search_loss.deleted", f"Deleted search analysis {analysis.pk}.")
    analysis.delete()
