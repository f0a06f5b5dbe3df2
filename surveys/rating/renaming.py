"""Renames a study and its arms, in any state."""

from collections.abc import Sequence
from uuid import uuid4

from django.db import transaction
from django.db.models import F

from mtifl_eval.accounts import audit
from mtifl_eval.accounts.models import User
from mtifl_eval.core.errors import UserError
from surveys.rating.design import check_arm_names
from surveys.rating.models import Arm, Study
from surveys.rating.signals import study_changed


@transaction.atomic
def rename_study(study: Study, name: str, arm_names: Sequence[str], user: User) -> None:
    """Set the study's `name`, and the arms' names in their order unless `arm_names` is empty.

    The audit log gets no name, because a rater of the study can be an admin who reads it.
    """
    check_arm_names(arm_names)
    study = Study.objects.select_for_update().get(pk=study.pk)
    if study.setup.get("sample_name") == study.name and not study.has_opened:
        study.setup["sample_name"] = name
    if name != study.name:
        audit.record_event(user, "study.renamed", f"Renamed {study}.")
    study.name = name
    arms = list(study.arms.all())
    if arm_names and list(arm_names) != [arm.name for arm in arms]:
        _rename_arms(study, arms, arm_names)
        audit.record_event(user, "study.renamed", f"Renamed the arms of {study}.")
    study.save(update_fields=["name", "setup", "notes"])


def _rename_arms(study: Study, arms: list[Arm], names: Sequence[str]) -> None:
    if len(arms) != len(names):
        raise UserError("The draft's arms have just changed. Try again.", code="arms_changed")
    new_names = {arm.name: name for arm, name in zip(arms, names, strict=True)}
    for truncation in study.truncations:
        for key in ("arm", "target_arm"):
            truncation[key] = new_names[truncation[key]]
    study.notes = [_rename_note(note, new_names) for note in study.notes]
    # Names are unique in a study, and an arm can take the name that another gives up.
    for arm in arms:
        Arm.objects.filter(pk=arm.pk).update(name=uuid4().hex)
    for arm in arms:
        Arm.objects.filter(pk=arm.pk).update(name=new_names[arm.name])
    if study.has_opened:
        # The stored analysis names the arms, so it is computed again from the same answers.
        study.raters.update(revision=F("revision") + 1)
        study_changed.send(Study, study=study, has_renamed_arms=True)


def _rename_note(note: str, new_names: dict[str, str]) -> str:
    """A note on one arm starts with its name and a colon."""
    old_name = max(
        (name for name in new_names if note.startswith(f"{name}: ")), key=len, default=""
    )
    return new_names.get(old_name, "") + note.removeprefix(old_name)
