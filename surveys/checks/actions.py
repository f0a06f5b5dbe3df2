"""Updates the stored results of the rule checks, and sends findings to review."""

from collections.abc import Callable, Sequence
from functools import cache

from django.db import connection, transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from more_itertools import sliced

from mtifl_eval.accounts import audit
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.models import Citation, Entry, decode_terms
from mtifl_eval.citations.queries import get_stored_term_sets, select_imported_pmids
from mtifl_eval.core import bulk_sql
from mtifl_eval.core.text import format_count
from mtifl_eval.mesh.queries import load_current_vocabulary
from surveys.checks import queries
from surveys.checks.custom_rules import CustomRuleChecker
from surveys.checks.models import ALL_MONTHS, NO_JOURNAL, NO_MONTH, Result, State, Tally
from surveys.checks.queries import COUNT_FIELDS
from surveys.checks.rules import RULES, RuleChecker, classify_marking, has_major_topic_marks
from surveys.review.actions import enqueue_citations
from surveys.review.blinding import record_disclosures
from surveys.review.queries import get_queued_term_set_ids

# Citations per transaction: few enough that raters do not wait for SQLite's write lock.
CHUNK_SIZE = 1000
MAX_FINDINGS_SENT = 200
MAJOR_TOPIC_SAMPLE_SIZE = 200

GROUP_FIELDS = ("source_id", "journal_id", "method", "custom_rules", "month")


def update_check_results(on_progress: Callable[[int, int], None] | None = None) -> None:
    """Check the citations imported since the last run, or all if MeSH or the rules have changed.

    A citation's new results replace its old ones, so a killed run can safely be repeated.
    """
    state, versions = State.objects.get_or_create(pk=1)[0], queries.read_check_versions()
    if not (changed_inputs := state.find_changed_inputs(versions)):
        return
    custom_checker = CustomRuleChecker()
    if custom_checker.has_changed_errors():
        changed_inputs.add("rules")
    checks_all = changed_inputs & {"mesh_release", "rules", "rule_names"}
    since = 0 if checks_all else state.input_versions["imports"]
    entries = select_imported_pmids(since, versions["imports"])
    pmids = set(entries.values_list("pmid", flat=True).iterator(20_000))
    if state.input_versions.get("removals", 0) != versions["removals"]:
        # A removal can undo a withdrawal or a change of journal, and records no list of its PMIDs.
        pmids.update(Result.objects.values_list("pmid", flat=True).iterator(20_000))
        pmids.update(get_stored_term_sets().values_list("citation", flat=True).iterator(20_000))
    sorted_pmids = sorted(pmid for pmid in pmids if pmid)
    checker, has_stars = RuleChecker(load_current_vocabulary()), cache(_has_stars_in_batch)
    for index, chunk in enumerate(sliced(sorted_pmids, CHUNK_SIZE)):
        if on_progress:
            on_progress(index * CHUNK_SIZE, len(sorted_pmids))
        rows = _build_result_rows(chunk, checker, custom_checker, has_stars)
        if queries.read_rules_version() != versions["rules"]:
            return  # the change has queued another run, whose results these must not replace
        _replace_results(chunk, rows)
        if not since and (index + 1).bit_count() == 1:  # whenever the row count doubles
            bulk_sql.analyze_tables(Result)
    custom_checker.store_errors()
    State.objects.update(input_versions=versions, version=F("version") + 1)


def _has_stars_in_batch(batch_id: int, source_id: int) -> bool:
    entries = Entry.objects.filter(batch=batch_id, file__source=source_id, term_set__isnull=False)
    encoded = entries.order_by("pk").values_list("term_set__data", flat=True)
    term_sets = map(decode_terms, encoded[:MAJOR_TOPIC_SAMPLE_SIZE])
    return has_major_topic_marks(map(classify_marking, term_sets))


def _build_result_rows(
    pmids: Sequence[int],
    checker: RuleChecker,
    custom_checker: CustomRuleChecker,
    has_stars: Callable[[int, int], bool],
) -> list[tuple]:
    """Return a Result row for the latest term set from each source of each of `pmids`."""
    snapshots = (
        get_stored_term_sets()
        .filter(citation__in=bulk_sql.build_id_list_sql(pmids), citation__withdrawn=False)
        .order_by("rank", "pk")
        .values_list(
            *("citation", "source", "pk", "batch", "method", "data", "citation__journal"),
            *("citation__month", "citation__year", "citation__publication_types"),
        )
    )
    rows = []
    for snapshot in {snapshot[:2]: snapshot for snapshot in snapshots}.values():
        pmid, source, term_set, batch, method, data, journal, month, year, type_names = snapshot
        terms = decode_terms(data)
        if not terms.headings:
            continue
        year, requires_major = month.year if month else year, has_stars(batch, source)
        violations = dict(checker.check(terms, year, type_names, requires_major))
        broken_rules = custom_checker.list_broken_rules(term_set)
        violations |= {rule.key: f"{rule.name.rstrip('.')}." for rule in broken_rules}
        tokens = "".join(rule.token for rule in broken_rules)
        rows.append(
            (
                *(pmid, term_set, " ".join(violations.values())),
                *(source, journal or NO_JOURNAL, method, tokens, str(month or NO_MONTH)),
                *(1, int(checker.checks_subheadings), int(requires_major), int(bool(violations))),
                *(int(rule in violations) for rule in RULES),
            )
        )
    return rows


@transaction.atomic
def _replace_results(pmids: Sequence[int], rows: Sequence[tuple]) -> None:
    # This update locks the State row, which serializes concurrent runs.
    State.objects.update(version=F("version") + 1)
    if (stored := bulk_sql.filter_by_ids(Result, pmids, "pmid")).exists():
        _add_to_tallies(pmids, sign=-1)
        bulk_sql.delete_rows(stored)
    columns = ("pmid", "term_set_id", "message", *GROUP_FIELDS, *COUNT_FIELDS)
    bulk_sql.insert_rows(Result, ", ".join(columns), rows)
    _add_to_tallies(pmids, sign=1)


def _add_to_tallies(pmids: Sequence[int], *, sign: int) -> None:
    """Add (`sign` 1) or subtract (-1) the results of `pmids`. The ORM has no additive upsert."""
    tally, columns = Tally._meta.db_table, ", ".join(GROUP_FIELDS)
    sums = ", ".join(f"{sign} * SUM({count})" for count in COUNT_FIELDS)
    increments = ", ".join(f"{name} = {tally}.{name} + excluded.{name}" for name in COUNT_FIELDS)
    columns_without_month = ", ".join(GROUP_FIELDS[:-1])
    with connection.cursor() as cursor:
        for month, group in (("month", columns), (f"'{ALL_MONTHS}'", columns_without_month)):
            cursor.execute(
                f"INSERT INTO {tally} ({columns}, {', '.join(COUNT_FIELDS)})"
                f" SELECT {columns_without_month}, {month}, {sums} FROM {Result._meta.db_table}"
                f" WHERE pmid IN ({', '.join(['%s'] * len(pmids))}) GROUP BY {group}"
                f" ON CONFLICT ({columns}) DO UPDATE SET {increments}",
                pmids,
            )


def list_unsent_findings(findings: QuerySet[Result]) -> list[tuple[int, str]]:
    """Return (term set id, message) for the unqueued `findings` with a title, by falling PMID."""
    queued = get_queued_term_set_ids().filter(final=OuterRef("term_set_id"))
    titled = Citation.objects.filter(pk=OuterRef("pmid")).exclude(title="")
    unsent = findings.filter(~Exists(queued), Exists(titled)).order_by("-pmid")
    return list(unsent.values_list("term_set_id", "message")[:MAX_FINDINGS_SENT])


def send_to_review(findings: QuerySet[Result]) -> int:
    return enqueue_citations(
        {(None, pk): message for pk, message in list_unsent_findings(findings)}
    )


@transaction.atomic
def record_finding_disclosures(findings: QuerySet[Result], user: User) -> None:
    """Let `user` list `findings`. Their citations are then never assigned to `user` in an audit."""
    if pmids := list(findings.values_list("pmid", flat=True)):
        record_disclosures(user, pmids)
        message = f"Chose to see {format_count(len(pmids), 'rule finding')}."
        audit.record_event(user, "checks.disclosed", message)
