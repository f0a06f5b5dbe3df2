"""Saved queries that are checked beside the built-in rules."""

from django.db import IntegrityError, transaction

from mtifl_eval.accounts import audit
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.queries import get_used_sources
from mtifl_eval.citations.selection import Selection, get_query_engine
from mtifl_eval.core.errors import UserError
from mtifl_eval.jobs.actions import enqueue_job
from surveys.checks.models import CustomRule, State
from surveys.checks.queries import JOB_KEY

MAX_CUSTOM_RULES = 20
# These errors concern the state of the index, not the query.
_TRANSIENT_ERROR_CODES = ("search_index_behind", "search_index_missing")


@transaction.atomic
def create_rule(*, name: str, query: str, user: User | None = None) -> CustomRule:
    if CustomRule.objects.count() >= MAX_CUSTOM_RULES:
        message = f"There can be at most {MAX_CUSTOM_RULES} custom rules. Delete one first."
        raise UserError(message, code="too_many_rules")
    duplicate = UserError(f"There is already a rule called “{name}”.", code="duplicate_rule_name")
    if CustomRule(name=name).has_duplicate_name():
        raise duplicate
    try:
        rule = CustomRule.objects.create(name=name, query=query)
    except IntegrityError:
        raise duplicate from None
    audit.record_event(user, "checks.rule_created", f"Added the custom rule “{name}”.")
    enqueue_checks()
    return rule


@transaction.atomic
def delete_rule(*, rule: CustomRule, user: User | None = None) -> None:
    rule.delete()
    # An unfinished run may have stored findings of `rule` that the stored version does not list.
    for state in State.objects.select_for_update():
        version = state.input_versions.get("rules")
        state.input_versions["rules"] = [None, *version[1:]] if isinstance(version, list) else None
        state.save(update_fields=["input_versions"])
    audit.record_event(user, "checks.rule_deleted", f"Deleted the custom rule “{rule}”.")
    enqueue_checks()


def enqueue_checks() -> None:
    enqueue_job("checks.check_citations", title="Rule checks", key=JOB_KEY)


class CustomRuleChecker:
    """Runs each custom rule once, on the latest term set of each citation from each source."""

    def __init__(self) -> None:
        self._term_set_ids: dict[CustomRule, set[int]] = {}
        self._errors: dict[CustomRule, str] = {}
        for rule in CustomRule.objects.all():
            try:
                self._term_set_ids[rule] = _find_term_set_ids(rule.query)
                self._errors[rule] = ""
            except UserError as error:  # as when a new MeSH year lacks one of its headings
                if error.code in _TRANSIENT_ERROR_CODES:
                    raise
                self._errors[rule] = str(error)

    def list_broken_rules(self, term_set_id: int) -> list[CustomRule]:
        return [rule for rule, ids in self._term_set_ids.items() if term_set_id in ids]

    def has_changed_errors(self) -> bool:
        """Return whether a rule has started or stopped failing since the last check."""
        return any(bool(rule.error) != bool(error) for rule, error in self._errors.items())

    def store_errors(self) -> None:
        for rule, error in self._errors.items():
            CustomRule.objects.filter(pk=rule.pk).update(error=error)


def _find_term_set_ids(query: str) -> set[int]:
    selections = (Selection(source=source.name, query=query) for source in get_used_sources())
    hits = (get_query_engine().find_hits(each, includes_suggestions=False) for each in selections)
    return {term_set_id for source_hits in hits for _, term_set_id in source_hits}
