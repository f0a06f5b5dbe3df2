from collections.abc import Iterable, Sequence
from functools import cache

from django.db.models import QuerySet

from mtifl_eval.accounts.models import User
from mtifl_eval.citations.models import Journal, TermSet
from mtifl_eval.core.errors import UserError
from surveys.sampling.deferral import scan_rows
from surveys.sampling.draw import CandidateCitation
from surveys.sampling.models import Sample


def load_candidates(term_sets: QuerySet[TermSet]) -> dict[CandidateCitation, int]:
    """Return the ids of `term_sets`, keyed by their citation's PMID, journal and issue."""
    rows = term_sets.values_list(
        "pk",
        "citation",
        "citation__journal",
        "citation__year",
        "citation__volume",
        "citation__issue",
    )
    journal_names = dict(Journal.objects.values_list("pk", "name"))
    format_issue = cache("{};{}({})".format)  # so that an issue's citations share one string
    return {
        CandidateCitation(pmid, journal_names.get(journal, ""), format_issue(*issue)): pk
        for pk, pmid, journal, *issue in scan_rows(rows)
    }


def list_missing_journals(journal_ids: Sequence[int], pool: Iterable[CandidateCitation]) -> str:
    """Return the names of those of `journal_ids` that have no citation in `pool`, or ""."""
    names = Journal.objects.filter(pk__in=journal_ids).values_list("name", flat=True)
    return "; ".join(sorted(set(names) - {candidate.journal for candidate in pool}))


def has_seen_sample(sample: Sample, user: User) -> bool:
    return sample.seen_by.filter(pk=user.pk).exists()


def check_sample_unseen(sample: Sample | None, user: User) -> None:
    if sample and has_seen_sample(sample, user):
        raise UserError(
            f"{user} has seen the list of this sample, so cannot judge it blind.",
            code="sample_seen",
        )
