"""It runs after every import of the demo, because a later import would put it out of date."""

from metrics.summaries import actions
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.selection import Selection


def populate_demo() -> None:
    actions.request_update_if_stale(actions.get_or_create_default_summary())
    actions.create_profile(
        [
            (method, Selection(source="MEDLINE", methods=(method,)))
            for method in ("Manual", "Automated")
        ],
        user=User.objects.get(username="head"),
    )
