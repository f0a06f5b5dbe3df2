from collections.abc import Sequence
from datetime import date
from typing import Any

from django.db.models import Q, QuerySet, Sum

from mtifl_eval.accounts.models import User
from mtifl_eval.citations.blind import exclude_hidden
from mtifl_eval.citations.input_versions import read_citation_versions, read_release_versions
from mtifl_eval.citations.models import Entry, Source
from mtifl_eval.citations.queries import get_corrected_sources
from mtifl_eval.core.staleness import InputVersions
from mtifl_eval.jobs.models import Job
from surveys.checks.models import ALL_MONTHS, NO_JOURNAL, NO_MONTH, CustomRule, Result, State, Tally
from surveys.checks.rules import NO_MAJOR, RULES, RULES_VERSION, SUBHEADING
from surveys.disclosure import match_disclosed

JOB_KEY = "checks"
COUNT_FIELDS = ("checked", "checked_for_subheadings", "checked_for_stars", "failing", *RULES)
_DENOMINATOR_FIELDS = {SUBHEADING: "checked_for_subheadings", NO_MAJOR: "checked_for_stars"}

RuleTotals = dict[str, Any]  # by COUNT_FIELDS, `CustomRule.key` and the grouping fields


def read_check_versions() -> InputVersions:
    versions = read_citation_versions() | read_release_versions() | {"rules": read_rules_version()}
    if names := list(CustomRule.objects.values_list("name", flat=True)):
        versions["rule_names"] = names  # each finding's message has its rule's name
    return versions


def read_rules_version() -> int | list[int]:
    custom_ids = list(CustomRule.objects.values_list("pk", flat=True))
    return [RULES_VERSION, *custom_ids] if custom_ids else RULES_VERSION


def list_applied_custom_rules() -> list[CustomRule]:
    """Return the custom rules that every stored result has been checked against."""
    versions = State.objects.values_list("input_versions", flat=True).first() or {}
    version = versions.get("rules")
    applied_ids = version[1:] if isinstance(version, list) else []
    return list(CustomRule.objects.filter(pk__in=applied_ids, error=""))


def get_rule_labels() -> dict[str, str]:
    """Return the labels of the built-in rules and the applied custom rules, by key."""
    return RULES | {rule.key: rule.name for rule in list_applied_custom_rules()}


def match_rule(key: str) -> Q:
    """Return the condition on results that break the rule `key`, from `get_rule_labels`."""
    return Q(**{key: 1}) if key in RULES else _match_custom_rule(int(key.rpartition("_")[2]))


def _match_custom_rule(pk: int) -> Q:
    return Q(custom_rules__contains=CustomRule(pk=pk).token)


def is_current() -> bool:
    """Return whether the stored results are up to date, as they are before the first import."""
    state, versions = State.objects.first(), read_check_versions()
    return not (state.is_stale(versions) if state else versions["imports"])


def get_active_job() -> Job | None:
    return Job.objects.filter(key=JOB_KEY, state__in=[Job.State.QUEUED, Job.State.RUNNING]).first()


def get_rates_version() -> int:
    """Return a number that increases whenever the tallies change."""
    return State.objects.values_list("version", flat=True).first() or 0


def list_checked_sources() -> list[Source]:
    """Return the sources with results, the likely final indexing first.

    Corrected copies and models come last. Within each kind, the sources are in descending order of
    citations checked for major topics.
    """
    tallies = Tally.objects.filter(month=ALL_MONTHS, checked__gt=0).values_list("source_id")
    marked_counts = dict(tallies.annotate(Sum("checked_for_stars")))
    sources = Source.objects.filter(pk__in=marked_counts)
    corrected = set(get_corrected_sources())
    return sorted(sources, key=lambda it: (it.is_model, it in corrected, -marked_counts[it.pk]))


def _get_final_tallies(source_name: str) -> QuerySet[Tally]:
    """Return the tallies of `source_name` or, if it has none, of the likely final indexing."""
    sources = [source for source in list_checked_sources() if not source.is_model]
    named = [source for source in sources if source.name.lower() == source_name.lower()]
    source_ids = [source.pk for source in named or sources]
    return Tally.objects.filter(source_id__in=source_ids[:1], checked__gt=0)


def list_monthly_rates(
    journal_id: int | None = None, since: date | None = None, source_name: str = ""
) -> list[tuple[int, date, int, int]]:
    """Return (journal id, month, checked count, failing count) rows for the final indexing."""
    tallies = _get_final_tallies(source_name).filter(month__gt=NO_MONTH, month__lt=ALL_MONTHS)
    if since:
        tallies = tallies.filter(month__gte=since)
    tallies = tallies.filter(Q(journal_id=journal_id) if journal_id else ~Q(journal_id=NO_JOURNAL))
    rows = tallies.values_list("journal_id", "month").annotate(Sum("checked"), Sum("failing"))
    return list(rows.order_by("journal_id", "month"))


def get_journal_tallies(journal_id: int, source_name: str) -> QuerySet[Tally]:
    return _get_final_tallies(source_name).filter(month=ALL_MONTHS, journal_id=journal_id)


def get_count_rows(source: Source, journal_id: int | None, batch_id: int | None) -> QuerySet[Any]:
    """Return the rows for `sum_counts`: tallies, or with `batch_id` that batch's results."""
    if batch_id:
        return _get_results(source, journal_id, batch_id)
    tallies = Tally.objects.filter(source_id=source.pk, month=ALL_MONTHS, checked__gt=0)
    return tallies if journal_id is None else tallies.filter(journal_id=journal_id)


def _get_results(source: Source, journal_id: int | None, batch_id: int | None) -> QuerySet[Result]:
    results = Result.objects.filter(source_id=source.pk)
    if batch_id:
        entries = Entry.objects.filter(batch=batch_id)
        term_set_ids = entries.values("term_set")
        results = results.filter(pmid__in=entries.values("pmid"), term_set_id__in=term_set_ids)
    return results if journal_id is None else results.filter(journal_id=journal_id)


def sum_counts(rows: QuerySet[Any], *fields: str, limit: int | None = None) -> list[RuleTotals]:
    """Sum the counts of `rows`, grouped by `fields`, in descending order of `failing`."""
    sums = {count: Sum(count) for count in COUNT_FIELDS}
    for rule in list_applied_custom_rules():
        sums[rule.key] = Sum("checked", filter=_match_custom_rule(rule.pk), default=0)
    annotations = {f"sum_{name}": expression for name, expression in sums.items()}
    groups = rows.values_list(*fields).annotate(**annotations).order_by("-sum_failing", *fields)
    return [dict(zip((*fields, *sums), group, strict=True)) for group in groups[:limit]]


def get_checked_count(totals: RuleTotals, rule: str) -> int:
    """Return the number of citations in `totals` to which `rule` could be applied."""
    return totals[_DENOMINATOR_FIELDS.get(rule, "checked")]


def get_findings(source: Source, journal_id: int | None, batch_id: int | None) -> QuerySet[Result]:
    """Return the results that break any rule. An id of None applies no filter."""
    return _get_results(source, journal_id, batch_id).filter(failing=1)


def filter_listed_findings(findings: QuerySet[Result], user: User) -> QuerySet[Result]:
    """Keep the `findings` that `user` may see. A senior indexer sees only disclosed citations."""
    disclosed = findings.filter(match_disclosed(user, "pmid")) if user.is_senior else findings
    return exclude_hidden(disclosed, user, "pmid")


def add_totals(groups: Sequence[RuleTotals]) -> RuleTotals:
    names = (*COUNT_FIELDS, *(rule.key for rule in list_applied_custom_rules()))
    return {name: sum(totals.get(name, 0) for totals in groups) for name in names}
