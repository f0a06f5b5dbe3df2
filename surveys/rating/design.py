"""Writes a study's design while it is a draft."""

import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from operator import attrgetter
from uuid import uuid4

from django.db import transaction
from more_itertools import sliced

from mtifl_eval.accounts import audit
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.consistency import require_unchanged_batches
from mtifl_eval.citations.models import Citation
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core import bulk_sql
from mtifl_eval.core.errors import UserError
from surveys.rating import planner
from surveys.rating.blinding import check_rater_eligibility
from surveys.rating.items import ItemSet, select_items
from surveys.rating.models import Arm, Assignment, Item, Rater, Study
from surveys.rating.questions import INSTRUCTIONS, ROYS_QUESTIONS, ROYS_SCALE_LABELS, Question
from surveys.sampling.draw import SamplingPlan, generate_seed
from surveys.sampling.models import Sample

MAX_ARMS = 6
# Each insert is one transaction, and on SQLite a long one would block every rater.
ROWS_PER_INSERT = 1000
_COPIED_FIELDS = ("name", "paired", "raters_per_item", "margin", "instructions", "due")


class DesignFixed(UserError):
    code = "design_fixed"

    def __init__(self) -> None:
        super().__init__("This study has opened, so its design is fixed.")


@dataclass(frozen=True, kw_only=True)
class Design:
    name: str
    arms: Sequence[tuple[str, Selection]]  # the first is the reference
    citations: (
        SamplingPlan | Sample | Sequence[int]
    )  # a draw for each arm, a saved sample, or PMIDs
    raters: Sequence[User]
    paired: bool = False
    raters_per_item: int | None = None  # None: everyone rates every citation
    margin: float = planner.DEFAULT_MARGIN
    seed: int = field(default_factory=generate_seed)  # ignored if `citations` is a plan
    sample_name: str = ""  # defaults to `name`
    instructions: str = INSTRUCTIONS
    questions: Sequence[Question] = ROYS_QUESTIONS
    scale_labels: tuple[str, ...] = ROYS_SCALE_LABELS  # from 1 (best) to 5
    is_size_planned: bool = False  # the plan's size was computed from the rest of the design
    shared_detail: bool = True
    truncates_lists: bool = False  # cut ranked lists to the length of the shortest arm's
    due: date | None = None


def save_draft(design: Design, user: User | None = None, study: Study | None = None) -> Study:
    """Create a draft, or replace the design of one."""
    if not 2 <= len(design.arms) <= MAX_ARMS:
        raise UserError(
            f"A study compares from 2 to {MAX_ARMS} arms; this one has {len(design.arms)}.",
            code="invalid_arm_count",
        )
    if len({selection for _, selection in design.arms}) < len(design.arms):
        raise UserError(
            "Two arms have the same definition. Change the filters of one of them.",
            code="duplicate_arm_selection",
        )
    check_arm_names([name for name, _ in design.arms])
    citations = design.citations
    sample = citations if isinstance(citations, Sample) else None
    for rater in design.raters:
        check_rater_eligibility(rater, study, sample)
    seed = citations.seed if isinstance(citations, SamplingPlan) else design.seed
    is_new, written = study is None, None
    try:
        with require_unchanged_batches() as check_batches:
            item_set = select_items(
                design.arms,
                citations,
                paired=design.paired,
                seed=seed,
                truncates_lists=design.truncates_lists,
            )
            check_batches()  # before an existing draft is cleared
            with transaction.atomic():
                study = _clear_draft(study) if study else Study(created_by=user)
                study.seed, study.sample = seed, sample
                items = _write_design(study, design, item_set)
            written = study
            write_items(items)
    except UserError:
        if written:
            _discard_items(written, is_new)
        raise
    mark_as_draft(study)
    return study


def check_arm_names(names: Sequence[str]) -> None:
    if len({name.casefold() for name in names}) < len(names):
        raise UserError(
            "Two arms have the same name. Rename one of them.", code="duplicate_arm_name"
        )


@transaction.atomic
def _discard_items(study: Study, is_new: bool) -> None:
    """An edited draft stays in PREPARING until it is saved again."""
    if is_new:
        _clear_draft(study).delete()
    else:
        bulk_sql.delete_rows(study.items.all())


def _write_design(study: Study, design: Design, item_set: ItemSet) -> list[Item]:
    previous_form = study.asked_questions, study.scale_labels
    for name in _COPIED_FIELDS:
        setattr(study, name, getattr(design, name))
    study.questions, study.shared_detail = list(design.questions), design.shared_detail
    is_default_scale = design.scale_labels == ROYS_SCALE_LABELS
    study.custom_scale_labels = [] if is_default_scale else list(design.scale_labels)
    study.state = Study.State.PREPARING
    study.setup = {
        "sample_name": design.sample_name or design.name,
        "imported_count": Citation.objects.count(),
        "eligible_count": item_set.eligible_count,
        "is_size_planned": design.is_size_planned,
        "truncates_lists": design.truncates_lists,
        "truncations": [
            {
                "arm": design.arms[each.arm][0],
                "target_arm": design.arms[each.target_arm][0],
                "mean_before": each.mean_before,
                "mean_after": each.mean_after,
            }
            for each in item_set.truncations
        ],
    }
    if isinstance(design.citations, SamplingPlan):
        study.setup["plan"] = asdict(design.citations)
    elif not isinstance(design.citations, Sample):
        study.setup["pmids"] = list(design.citations)
    arms = [
        Arm(name=name, selection=selection.to_json(), description=selection.describe())
        for name, selection in design.arms
    ]
    items = write_study_rows(study, arms, design.raters, item_set)
    if study.practice and previous_form != (study.asked_questions, study.scale_labels):
        study.practice.items.update(is_ready=False)
    return items


def load_design(study: Study) -> Design:
    """Return the design from which `save_draft` wrote the draft `study`."""
    return Design(
        **{name: getattr(study, name) for name in (*_COPIED_FIELDS, "seed")},
        arms=[(arm.name, Selection.from_json(arm.selection)) for arm in study.arms.all()],
        citations=study.sample or study.sampling_plan or study.setup["pmids"],
        raters=[rater.user for rater in study.raters.select_related("user")],
        sample_name=study.setup["sample_name"],
        questions=[Question(*question) for question in study.questions],
        scale_labels=study.scale_labels,
        is_size_planned=study.setup.get("is_size_planned", False),
        shared_detail=study.shared_detail,
        truncates_lists=study.is_truncated,
    )


def write_study_rows(
    study: Study, arms: list[Arm], users: Sequence[User], item_set: ItemSet
) -> list[Item]:
    """Save the study, its arms and its raters, and return its unsaved items."""
    study.lacking = sorted({detail for arm in item_set.lacking for detail in arm})
    study.notes = item_set.notes
    study.save()
    for position, arm in enumerate(arms):
        arm.study, arm.position, arm.lacking = study, position, item_set.lacking[position]
        arm.save()
        for item in item_set.items[position]:
            item.study_id, item.arm_id = study.pk, arm.pk
    # The seed is published, so pseudonyms derived from it could be mapped back to names.
    numbers = random.SystemRandom().sample(range(1, len(users) + 1), len(users))
    Rater.objects.bulk_create(
        Rater(study=study, user=user, number=n) for user, n in zip(users, numbers, strict=True)
    )
    # Shuffle, so that an item's id is independent of its arm.
    items = [item for arm in item_set.items for item in sorted(arm, key=lambda i: i.citation_id)]
    random.Random(f"items {study.seed}").shuffle(items)
    return items


def write_items(items: Sequence[Item]) -> None:
    fields = [each for each in Item._meta.concrete_fields if not each.primary_key]
    rows = list(map(attrgetter(*(each.attname for each in fields)), items))
    for chunk in sliced(rows, ROWS_PER_INSERT):
        bulk_sql.insert_rows(Item, ", ".join(str(each.column) for each in fields), chunk)


def mark_as_draft(study: Study) -> None:
    study.state = Study.State.DRAFT
    study.save(update_fields=["state"])


def write_assignments(
    rater_id: int, items: Sequence[tuple[int, int]], last_position: int = 0
) -> None:
    """Append `items`, each an (id, PMID) pair, to a rater's queue after `last_position`."""
    columns = (
        "key, rater_id, item_id, pmid, position, state, skip_reason, comment, objections, missing"
    )
    rows = [
        (uuid4().hex, rater_id, *item, position, Assignment.State.WAITING.value, "", "", "[]", "[]")
        for position, item in enumerate(items, last_position + 1)
    ]
    for chunk in sliced(rows, ROWS_PER_INSERT):
        bulk_sql.insert_rows(Assignment, columns, chunk)


def _clear_draft(study: Study) -> Study:
    study = Study.objects.select_for_update().get(pk=study.pk)
    if study.has_opened:
        raise DesignFixed
    # An interrupted `open_study` can leave assignments.
    bulk_sql.delete_rows(Assignment.objects.filter(rater__in=study.raters.all()))
    bulk_sql.delete_rows(study.items.all())
    study.arms.all().delete()
    study.raters.all().delete()
    return study


@transaction.atomic
def delete_draft(study: Study, user: User) -> None:
    audit.record_event(user, "study.deleted", f"Deleted the draft of {study}.")
    study = _clear_draft(study)
    if study.practice:
        study.practice.delete()
    study.delete()


def set_shared_detail(study: Study, shared: bool) -> None:
    if not Study.objects.filter(pk=study.pk, state=Study.State.DRAFT).update(shared_detail=shared):
        raise DesignFixed
    study.shared_detail = shared
