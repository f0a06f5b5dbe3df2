"""Tracks some of the corrections from the demo's simulated reviews."""

from mtifl_eval.accounts.models import User
from surveys.corrections import actions, collecting
from surveys.corrections.edits import Action
from surveys.corrections.models import Correction, State


def populate_demo() -> None:
    collecting.collect_corrections(collecting.get_answered_reviews())
    head = User.objects.get(username="head")
    removals = Correction.objects.filter(method="Automated", action=Action.REMOVE).order_by("pk")
    actions.set_state(
        corrections=removals, state=State.REPORTED, user=head, note="Simulated: nothing was sent."
    )
    fixed_ids = list(removals.values_list("pk", flat=True)[:3])
    fixed = Correction.objects.filter(pk__in=fixed_ids)
    actions.set_state(corrections=fixed, state=State.FIXED, user=head, note="Simulated.")
