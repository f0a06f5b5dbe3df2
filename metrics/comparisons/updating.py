"""Brings comparisons up to date. Every function is idempotent, and can resume after a kill."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import msgspec
from django.db import transaction
from django.db.models import Exists, Max, OuterRef
from django.utils import timezone

from metrics.comparisons import pairs
from metrics.comparisons.definitions import get_or_create_comparison
from metrics.comparisons.models import (
    ComparedCitation,
    Comparison,
    ComparisonCheckpoint,
    ExcludedCitation,
    IndexSegment,
    Rollup,
    Swap,
    build_curation_sides,
)
from metrics.comparisons.references import resolve_source
from mtifl_eval.citations.consistency import (
    ProgressCallback,
    StoreVerifier,
    compute_consistently,
    ignore_progress,
)
from mtifl_eval.citations.difference import collect_heading_aliases
from mtifl_eval.citations.formats.records import Terms
from mtifl_eval.citations.input_versions import (
    read_check_tag_versions,
    read_citation_versions,
    read_release_versions,
)
from mtifl_eval.citations.models import Batch, Journal, decode_terms
from mtifl_eval.citations.queries import get_imported_batches, get_imported_files
from mtifl_eval.citations.renames import VocabularyRequiredError
from mtifl_eval.core import bulk_sql
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.locks import acquire_lock
from mtifl_eval.core.staleness import InputVersions
from mtifl_eval.core.transactions import open_snapshot

if TYPE_CHECKING:
    from metrics.comparisons.rollup_updater import PendingWrite, RollupUpdater

CHUNK_SIZE = 5_000  # PMIDs per transaction
DELETE_CHUNK_SIZE = 5_000
AUTO_UPDATE_JOB_KEY = "comparisons"
REMOVAL_JOB_KEY = "comparisons-after-removal"
ROW_MODELS = (Rollup, Swap, ComparedCitation, ExcludedCitation, IndexSegment)


def update_auto_comparisons(progress: ProgressCallback = ignore_progress) -> None:
    """Create each curated source's comparison, then update all that update automatically."""
    methods: dict[str, set[str]] = {}
    for source, counts in get_imported_files().values_list("source__name", "methods"):
        methods.setdefault(source, set()).update(counts)
    for source in methods:
        if methods[source] >= {"Automated", "Curated"}:
            get_or_create_comparison(*build_curation_sides(source), auto_update=True)
    for comparison in Comparison.objects.filter(auto_update=True).only("pk").reverse():
        update_comparison(comparison, progress)


def update_after_removal(progress: ProgressCallback = ignore_progress) -> None:
    """Update the automatic comparisons, and any other that scored a removed batch or is waiting."""
    for comparison in Comparison.objects.filter(auto_update=False).defer("summary_json"):
        if comparison.vocabulary_issue or has_removed_inputs(comparison):
            update_comparison(comparison, progress)
    update_auto_comparisons(progress)


def update_comparison(
    comparison: Comparison,
    progress: ProgressCallback = ignore_progress,
    *,
    add_breakdowns: bool = False,
) -> None:
    """Score the PMIDs that imports changed, or all PMIDs if another input has changed.

    If heading names are not comparable, store `vocabulary_issue` and no results. With
    `add_breakdowns`, also score all PMIDs if the stored results lack breakdowns.
    """

    def lacks_breakdowns() -> bool:
        return add_breakdowns and not comparison.has_breakdowns

    def update_once(verify_store: StoreVerifier) -> None:
        from metrics.comparisons.rollup_updater import MissingTermSetError

        if not reload_comparison(comparison):
            return
        try:
            _score_changes(comparison, progress, verify_store, force_reset=lacks_breakdowns())
        except MissingTermSetError:
            verify_store()
            Comparison.objects.filter(pk=comparison.pk).update(input_versions={})
            update_once(verify_store)
        except VocabularyRequiredError as issue:
            verify_store()
            _clear_results(comparison, vocabulary_issue=str(issue), citations=0)

    with acquire_lock(comparison.job_key, lambda: progress(0, 0, "Waiting for another update")):
        if reload_comparison(comparison) and (lacks_breakdowns() or not is_current(comparison)):
            compute_consistently(update_once, progress)


@contextmanager
def open_current(
    comparisons: Sequence[Comparison], progress: ProgressCallback = ignore_progress
) -> Iterator[None]:
    """Update `comparisons`, then hold a snapshot in which all come from one state of the data.

    A comparison that waits for a vocabulary stays without results.
    """
    while True:
        for comparison in comparisons:
            update_comparison(comparison, progress, add_breakdowns=True)
        with open_snapshot():
            if not all(map(reload_comparison, comparisons)):
                raise UserError(
                    "The comparison was deleted while it was being computed.",
                    code="comparison_deleted",
                )
            if all(member.vocabulary_issue or is_current(member) for member in comparisons):
                yield
                return


def reload_comparison(comparison: Comparison) -> bool:
    """Refresh every field of `comparison`. Return False if it has been deleted."""
    fields = [field.name for field in Comparison._meta.concrete_fields]
    try:
        comparison.refresh_from_db(fields=fields)
    except Comparison.DoesNotExist:
        return False
    return True


def has_results(comparison: Comparison) -> bool:
    """Return whether the summary and stored rows of `comparison` describe one state of the data."""
    return bool(comparison.updated_at) and not has_removed_inputs(comparison)


def has_removed_inputs(comparison: Comparison) -> bool:
    """Return whether a batch or journal that `comparison` counted is removed, or being removed."""
    has_new_removals = "removals" in comparison.find_changed_inputs(read_citation_versions())
    if not has_new_removals and not Batch.objects.filter(state=Batch.State.REMOVING).exists():
        return False
    batches = comparison.rollups.filter(by__in=["batch", "first_line_batch"])
    journals = comparison.rollups.filter(by="journal", journal__isnull=False)
    return (
        batches.exclude(batch__in=get_imported_batches().values("pk")).exists()
        or journals.filter(~Exists(Journal.objects.filter(pk=OuterRef("journal")))).exists()
    )


def is_current(comparison: Comparison) -> bool:
    return has_results(comparison) and not comparison.is_stale(read_comparison_versions(comparison))


def read_comparison_versions(comparison: Comparison) -> InputVersions:
    # A side's query is always resolved in the current vocabulary.
    is_pinned = comparison.keeps_release and not any(side.query for side in comparison.sides)
    release_versions = {} if is_pinned else read_release_versions()
    return read_citation_versions() | read_check_tag_versions() | release_versions


def list_outdated_fixed(comparisons: Iterable[Comparison]) -> list[Comparison]:
    """Return the `comparisons` without automatic updates whose results are stale."""
    fixed = (comparison for comparison in comparisons if not comparison.auto_update)
    return [member for member in fixed if has_results(member) and not is_current(member)]


def _score_changes(
    comparison: Comparison,
    progress: ProgressCallback,
    verify_store: StoreVerifier,
    *,
    force_reset: bool,
) -> None:
    from metrics.comparisons.rollup_updater import RollupUpdater

    versions = read_comparison_versions(comparison)
    checkpoint = ComparisonCheckpoint.objects.filter(comparison=comparison).first()
    # Only imports list the PMIDs that they changed, so any other change needs a full pass.
    needs_reset = force_reset or comparison.find_changed_inputs(versions) - {"imports"}
    if checkpoint is None or needs_reset or not comparison.sides[1].source:
        checkpoint = _reset_comparison(comparison, versions, verify_store)
    updater = RollupUpdater(comparison, checkpoint)
    first_pass = []
    if not checkpoint.built:
        # The first pass runs in PMID order, so it resumes after the last PMID that it stored.
        last_pmid = comparison.compared.aggregate(last=Max("citation", default=0))["last"]
        first_pass = pairs.list_all_chunks(comparison, CHUNK_SIZE, last_pmid)
    since, until = comparison.input_versions["imports"], versions["imports"]
    changed = pairs.list_changed_chunks(comparison, since, until, CHUNK_SIZE)
    chunks = first_pass + changed
    done, total = 0, sum(len(chunk.pmids) for chunk in chunks)
    pending = None
    with closing(updater.iter_writes(first_pass, changed)) as writes:
        for number, chunk in enumerate(chunks, 1):
            progress(done, total, "Scoring citations")
            pending = next(writes)
            # The last chunk is written with the summary. An earlier one leaves no results.
            if pending and number < len(chunks):
                verify_store()
                with transaction.atomic():
                    pending.write_rows()
                    _clear_results(comparison)
            # Whenever the row count doubles: old statistics make the planner pick the wrong index.
            if number.bit_count() == 1 and not checkpoint.built:
                bulk_sql.analyze_tables(*ROW_MODELS)
            done += len(chunk.pmids)
    verify_store()
    _store_results(updater, pending, versions)


def _reset_comparison(
    comparison: Comparison, versions: InputVersions, verify_store: StoreVerifier
) -> ComparisonCheckpoint:
    final = resolve_source(comparison.sides[1]).to_json()
    with transaction.atomic():
        ComparisonCheckpoint.objects.filter(comparison=comparison).delete()
        _clear_results(
            comparison,
            input_versions=versions,
            release_id=versions.get("mesh_release", comparison.release_id),
            check_tags=versions["check_tags"],
            final=final,
            has_breakdowns=True,
            vocabulary_issue="",
        )
    delete_rows(comparison.pk)
    # Fixed until the next reset, so that subtracting a citation cancels what adding it counted.
    aliases = {} if comparison.release else collect_heading_aliases(_iter_paired_terms(comparison))
    verify_store()
    encoded_aliases = msgspec.json.encode(aliases).decode()
    return ComparisonCheckpoint.objects.create(comparison=comparison, aliases=encoded_aliases)


def _clear_results(comparison: Comparison, **fields: object) -> None:
    _save_fields(comparison, updated_at=None, summary_json="", heading_summary=None, **fields)


def _save_fields(comparison: Comparison, **fields: object) -> None:
    for name, value in fields.items():
        setattr(comparison, name, value)
    comparison.save(update_fields=list(fields))


def _iter_paired_terms(comparison: Comparison) -> Iterator[Terms]:
    for chunk in pairs.list_all_chunks(comparison, CHUNK_SIZE):
        for term_set in pairs.pair_term_sets(comparison, chunk).term_sets.values():
            yield decode_terms(term_set.data)


def _store_results(
    updater: "RollupUpdater", pending: "PendingWrite | None", versions: InputVersions
) -> None:
    from metrics.comparisons.chunk_scorer import encode_json
    from metrics.scoring.report import build_report

    checkpoint, is_first_pass = updater.checkpoint, not updater.checkpoint.built
    totals, _ = updater.decode_totals()
    swap_counts = updater.read_swap_counts(pending)
    summary = build_report(totals, updater.encoder, checkpoint.left_out, swap_counts)
    unresolved = summary.pop("unresolved")
    breakdowns = updater.summarize_breakdowns(pending)
    summary_json = encode_json({**summary, "unresolved_count": len(unresolved), **breakdowns})
    checkpoint.built, checkpoint.unresolved = True, encode_json(unresolved)
    with transaction.atomic():
        if pending:
            pending.write_rows()
        checkpoint.save(update_fields=["built", "unresolved"])
        _save_fields(
            updater.comparison,
            input_versions=versions,
            summary_json=summary_json,
            updated_at=timezone.now(),
            citations=summary["citations"],
            heading_summary=summary["levels"]["heading"],
            vocabulary_issue="",
        )
    if is_first_pass:
        bulk_sql.analyze_tables(*ROW_MODELS)


def delete_rows(comparison_id: int) -> None:
    for model in ROW_MODELS:
        rows = model._default_manager.filter(comparison=comparison_id)
        while ids := list(rows.values_list("pk", flat=True)[:DELETE_CHUNK_SIZE]):
            bulk_sql.delete_rows(
                model._default_manager.filter(pk__in=bulk_sql.build_id_list_sql(ids))
            )
