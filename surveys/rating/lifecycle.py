"""Open, close and reopen a study, or a round of the weekly survey."""

from collections.abc import Sequence
from datetime import date

from django.db import transaction
from django.db.models import F, Max
from django.utils import timezone

from mtifl_eval.accounts import audit
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.models import TermSet
from mtifl_eval.core.errors import UserError
from surveys.disclosure import get_disclosed_pmids
from surveys.rating.assignment import apply_exclusions, assign_items
from surveys.rating.blinding import check_study_raters, is_indexer_only, unblind_user
from surveys.rating.design import mark_as_draft, write_assignments, write_items, write_study_rows
from surveys.rating.items import build_items, filter_ratable
from surveys.rating.models import Arm, Rater, Study
from surveys.rating.queries import load_item_versions
from surveys.rating.questions import ROYS_QUESTIONS
from surveys.rating.raters import withdraw_unavailable_raters
from surveys.rating.signals import study_changed
from surveys.sampling.actions import save_sample
from surveys.sampling.models import Sample

MAX_ASSIGNMENTS = 250_000


def open_study(study: Study, user: User | None = None) -> None:
    """Assign the items, and freeze the margin, the questions and the sample."""
    _update_state(study, Study.State.DRAFT, Study.State.PREPARING)
    try:
        raters, pmids, omitted_count = _create_assignments(study)
    except UserError:
        _update_state(study, Study.State.PREPARING, Study.State.DRAFT)
        raise
    with transaction.atomic():
        _update_state(study, Study.State.PREPARING, Study.State.OPEN)
        if not study.sample and not study.is_round:
            study.sample = _save_sample(study, pmids, user)
        study.opened_at = timezone.now()
        if omitted_count:
            study.notes.append(
                "Planned answers left out because the rater had already been shown the citation: "
                f"{omitted_count:,}."
            )
        study.save(update_fields=["sample", "opened_at", "notes"])
        Rater.objects.bulk_update(raters, ["total", "active"])
        questions = ", ".join(question.key for question in study.asked_questions)
        audit.record_event(
            user,
            "study.opened",
            f"Opened {study}: {len(pmids):,} citations, {len(raters)} raters, "
            f"margin {study.margin:g}, questions {questions}.",
        )
        study_changed.send(Study, study=study)


def _create_assignments(study: Study) -> tuple[list[Rater], set[int], int]:
    """Return the raters, the PMIDs, and the number of planned answers that no rater can give."""
    ids, items = load_item_versions(study)
    raters = list(study.raters.select_related("user").order_by("user"))
    pmids = {item.pmid for item in items}
    check_study_raters(study, pmids)
    if not study.asked_questions:
        raise UserError("There is no question to ask: add one.", code="no_questions")
    k = study.raters_per_item
    if (count := len(items) * k if k else len(pmids) * len(raters)) > MAX_ASSIGNMENTS:
        raise UserError(
            f"A study holds at most {MAX_ASSIGNMENTS:,} assignments and this one has {count:,}. "
            "Give each citation to fewer raters.",
            code="too_many_assignments",
        )
    # Longest first. Otherwise the arms would determine which raters get one more citation.
    queues = sorted(
        assign_items(items, range(len(raters)), k, study.seed).values(), key=len, reverse=True
    )
    excluded = {index: get_disclosed_pmids(r.user_id) & pmids for index, r in enumerate(raters)}
    final_queues = apply_exclusions(items, dict(enumerate(queues)), excluded, k, study.seed)
    for rater, queue in zip(raters, final_queues.values(), strict=True):
        rater.total, rater.active = len(queue), True
        write_assignments(rater.pk, [(ids[index], items[index].pmid) for index in queue])
    return raters, pmids, sum(map(len, queues)) - sum(map(len, final_queues.values()))


def _save_sample(study: Study, pmids: set[int], user: User | None) -> Sample:
    name, plan = study.setup["sample_name"], study.sampling_plan
    if Sample.objects.filter(name__iexact=name).exists():
        name = f"{name[:180]} ({study})"
    arms = "; ".join(arm.describe() for arm in study.arms.all())
    return save_sample(
        name=name,
        pmids=pmids,
        description=f"{plan.describe()}, from each of: {arms}" if plan else "Pasted PMIDs",
        seed=plan.seed if plan else None,
        notes=study.notes,
        user=user,
    )


@transaction.atomic
def close_study(study: Study, user: User | None = None) -> None:
    """Stop accepting answers. Waiting assignments stay unanswered."""
    _update_state(study, Study.State.OPEN, Study.State.CLOSED)
    study.raters.update(active=False, revision=F("revision") + 1)
    audit.record_event(user, "study.closed", f"Closed {study}.")
    if not study.is_round:
        _unblind_privileged_raters(study, user)
    study_changed.send(Study, study=study)


@transaction.atomic
def reopen_study(study: Study, user: User) -> None:
    """Accept answers again, from the raters who are still blind."""
    if study.is_round:
        raise UserError(
            "A round of the weekly survey cannot be reopened.", code="round_not_reopenable"
        )
    _update_state(study, Study.State.CLOSED, Study.State.OPEN)
    _unblind_privileged_raters(study, user)
    study.raters.update(revision=F("revision") + 1)
    blind_raters = study.raters.filter(withdrawn=False).exclude(
        user__in=study.unblindings.values("user")
    )
    blind_raters.update(active=True)
    audit.record_event(user, "study.reopened", f"Reopened {study}.")
    withdraw_unavailable_raters(user, study)
    study_changed.send(Study, study=study)


def _unblind_privileged_raters(study: Study, actor: User | None) -> None:
    """Unblind raters with a role besides indexer, who can look up a closed study's citations."""
    for rater in study.raters.select_related("user"):
        if not is_indexer_only(rater.user):
            unblind_user(study, rater.user, actor, "it was closed")


def _update_state(study: Study, expected_state: str, new_state: str) -> None:
    """Change the state by conditional UPDATE, so that only one of two concurrent calls succeeds."""
    row = Study.objects.filter(pk=study.pk)
    closed_at = timezone.now() if new_state == Study.State.CLOSED else None
    if not row.filter(state=expected_state).update(state=new_state, closed_at=closed_at):
        state = row.values_list("state", flat=True).first() or "deleted"
        raise UserError(
            f"{study} is in the state “{state}”; this step needs “{expected_state}”.",
            code="wrong_study_state",
        )
    study.refresh_from_db()


def set_due_date(study: Study, due: date | None) -> None:
    study.due = due
    study.save(update_fields=["due"])


@transaction.atomic
def open_round(
    *,
    name: str,
    term_set_ids: Sequence[int],
    probabilities: Sequence[float],
    raters: Sequence[User],
    raters_per_item: int,
    seed: int,
    due: date | None = None,
) -> Study:
    """Open a round of the weekly survey: a study of one arm, with Roy's questions.

    `probabilities` has the selection probability of each of `term_set_ids`. The round inherits the
    practice of the previous one.
    """
    probability_by_id = dict(zip(term_set_ids, probabilities, strict=True))
    ids = list(
        filter_ratable(TermSet.objects.filter(pk__in=probability_by_id)).values_list(
            "pk", flat=True
        )
    )
    if not ids:
        raise UserError("None of the round's citations has a title to show.", code="empty_round")
    item_set = build_items([ids], [[]])
    for item in item_set.items[0]:
        item.selection_probability = probability_by_id[item.term_set_id]
    previous_round = Study.objects.filter(is_round=True).exclude(practice=None).first()
    study = Study(
        name=name,
        practice=previous_round.practice if previous_round else None,
        is_round=True,
        round_number=Study.objects.aggregate(last=Max("round_number", default=0))["last"] + 1,
        raters_per_item=min(raters_per_item, len(raters)),
        questions=list(ROYS_QUESTIONS),
        seed=seed,
        due=due,
    )
    write_items(write_study_rows(study, [Arm(name="All citations")], raters, item_set))
    mark_as_draft(study)
    open_study(study)
    return study
