"""A section head's actions on flags and on the monitoring settings."""

from collections.abc import Iterable
from datetime import date
from typing import Any

from django.db import transaction
from django.utils import timezone

from metrics.monitoring import pipeline, survey
from metrics.monitoring.measures import RULES, get_window_length
from metrics.monitoring.models import F1_FIELDS, Flag, Settings
from metrics.stats.windows import compute_window_start
from mtifl_eval.accounts import audit
from mtifl_eval.accounts.models import User
from mtifl_eval.core.errors import UserError
from mtifl_eval.reporting.numbers import format_percent
from surveys.checks.queries import list_checked_sources
from surveys.review.actions import create_analysis, create_audit
from surveys.review.models import Review
from surveys.sampling.draw import draw_items, generate_seed


@transaction.atomic
def acknowledge_flag(*, flag: Flag, user: User) -> None:
    unacknowledged = Flag.objects.filter_open().filter(pk=flag.pk, acknowledged_at=None)
    if unacknowledged.update(acknowledged_at=timezone.now(), acknowledged_by=user):
        audit.record_event(user, "flag.acknowledged", f"Acknowledged {flag} on {flag.journal}.")


@transaction.atomic
def send_to_review(*, flag: Flag, user: User, seed: int | None = None) -> Review:
    """Create a review of a random sample of the citations in `flag`'s window, unless it has one.

    A flag on F1 gets a critical analysis of the changes. Any other gets an audit of the terms.
    """
    flag = Flag.objects.select_for_update().get(pk=flag.pk)
    if flag.review:
        return flag.review
    if flag.closed_at:
        raise UserError("This flag has been closed.", code="flag_closed")
    settings = Settings.load()
    first, last = (
        compute_window_start(flag.held_month, get_window_length(flag.kind)),
        flag.held_month,
    )
    months = f"{first:%b %Y} to {last:%b %Y}"
    pairs = _list_reviewable_pairs(flag, first, last, settings.source)
    if not pairs:
        raise UserError(
            f"No citation of {flag.journal} from {months} is stored with a title to review.",
            code="no_reviewable_citations",
        )
    flag.review_seed = generate_seed() if seed is None else seed
    sample = draw_items(pairs, size=settings.review_size, seed=flag.review_seed)
    details: dict[str, Any] = {
        "name": f"{flag.journal.name[:150]}: {flag.label}",
        "scope": f"A random sample (seed {flag.review_seed}) of {flag.journal}, {months}",
        "created_by": user,
        "at_random": True,
        "candidate_count": len(pairs),
    }
    if flag.comparison:
        flag.review = create_analysis(pairs=sample, **details)
    else:
        flag.review = create_audit(term_set_ids=[final for _, final in sample], **details)
    flag.save(update_fields=["review", "review_seed"])
    acknowledge_flag(flag=flag, user=user)
    return flag.review


def _list_reviewable_pairs(
    flag: Flag, first: date, last: date, survey_source: str
) -> list[tuple[int, int]]:
    """Return (first line, final) term set ids. Without a comparison, the first line's id is 0."""
    if flag.comparison:
        compared = flag.comparison.compared.filter(journal=flag.journal, month__range=(first, last))
        return list(compared.exclude(citation__title="").values_list("first_line", "final"))
    sources = list_checked_sources() if flag.journal_measure is RULES else []
    term_sets = survey.select_ratable_term_sets(sources[0].name if sources else survey_source)
    term_sets = term_sets.filter(
        citation__journal=flag.journal, citation__month__range=(first, last)
    )
    return [(0, pk) for pk in term_sets.values_list("pk", flat=True)]


@transaction.atomic
def close_flag(*, flag: Flag, user: User, note: str) -> None:
    if not note.strip():
        raise UserError("Say in a note why the flag is closed.", code="note_required")
    open_flags = Flag.objects.filter_open().filter(pk=flag.pk)
    if not open_flags.update(closed_at=timezone.now(), closed_by=user, note=note.strip()):
        message = "This flag has already been closed, so your note was not saved."
        raise UserError(message, code="flag_closed")
    audit.record_event(user, "flag.closed", f"Closed {flag} on {flag.journal}.")


@transaction.atomic
def update_settings(
    *, user: User | None, raters: Iterable[User] | None = None, **values: Any
) -> None:
    settings = Settings.objects.select_for_update().get_or_create(pk=1)[0]
    changed = {name: value for name, value in values.items() if getattr(settings, name) != value}
    for name, value in changed.items():
        setattr(settings, name, value)
    if raters is not None and set(raters := list(raters)) != set(settings.raters.all()):
        settings.raters.set(raters)
        changed["raters"] = ", ".join(map(str, raters)) or "every indexer"
    if changed:
        settings.revision += 1
        settings.save()
        changed |= {name: format_percent(changed[name]) for name in F1_FIELDS if name in changed}
        description = "; ".join(
            f"{name.replace('_', ' ')}: {value}" for name, value in changed.items()
        )
        audit.record_event(
            user, "monitoring.settings", f"Changed the monitoring settings ({description})."
        )
        pipeline.enqueue_pipeline()
