"""The data of the scale benchmark. Each function runs inside a site, on PostgreSQL.

A tenth is imported and scored by the product. SQL then copies those rows nine times, under other
PMIDs and journals, which gives what importing them would in a fraction of the time.
"""

import json
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path

import msgspec
import numpy as np
from django.db import connection
from django.db.models import F, Model
from django.utils import timezone

from benchmarks.library import (
    CITATIONS_PER_JOURNAL,
    MONTH_COUNT,
    SOURCES,
    generate_records,
    sample_descriptors,
)
from metrics.comparisons import updating
from metrics.comparisons.actions import create_comparison, create_system_comparison
from metrics.comparisons.models import (
    ComparedCitation,
    Comparison,
    ComparisonCheckpoint,
    IndexSegment,
    Rollup,
    Swap,
)
from metrics.monitoring import actions, pipeline, survey
from metrics.monitoring.models import Flag, Round
from metrics.stats.ratios import CountSums
from metrics.stats.windows import RECENT_MONTHS, to_month_date, to_month_number
from mtifl_eval.accounts.actions import create_user
from mtifl_eval.accounts.models import Role, User
from mtifl_eval.citations.actions import import_records, remove_batch
from mtifl_eval.citations.formats.records import Record
from mtifl_eval.citations.input_versions import read_citation_versions
from mtifl_eval.citations.models import Batch, Citation, Entry, Journal, TermSet
from mtifl_eval.citations.queries import get_last_entry_id
from mtifl_eval.citations.selection import Selection
from mtifl_eval.jobs.models import Job
from mtifl_eval.jobs.runner import get_claimable_jobs, run_job_now, run_queued
from mtifl_eval.mesh.actions import load_file
from mtifl_eval.mesh.queries import load_current_vocabulary
from surveys.checks import models as checks
from surveys.checks.queries import read_check_versions
from surveys.rating import planner
from surveys.rating.lifecycle import close_study
from surveys.rating.models import Rating
from surveys.rating.simulation import simulate_answers

COPY_COUNT = 10
RATER_COUNT = 20


def generate_sides(pmids: range, months: range, journals: int) -> list[tuple[Record, ...]]:
    """Return the records of each of `SOURCES`."""
    vocabulary = load_current_vocabulary()
    assert vocabulary
    descriptors = sample_descriptors(vocabulary, journals * CITATIONS_PER_JOURNAL)
    return list(zip(*generate_records(descriptors, pmids, months, journals), strict=True))


def import_sides(*sides: Sequence[Record]) -> None:
    for source, records in zip(SOURCES, sides, strict=False):
        import_records(records, source=source, name=f"Invented terms of {source}")


def finish_jobs() -> None:
    if errors := [job.error for job in run_queued() if job.error]:
        raise RuntimeError(errors[0])


def import_tenth(citations: str, mesh: str) -> None:
    count, now = int(citations), to_month_number(timezone.localdate())
    create_user(username="head", roles=[Role.HEAD])
    load_file(Path(mesh))
    import_sides(
        *generate_sides(
            range(1, count + 1), range(now - MONTH_COUNT, now), count // CITATIONS_PER_JOURNAL
        )
    )
    final, *first_lines = (Selection(source=source) for source in SOURCES)
    for first_line in first_lines:
        create_comparison(first_line=first_line, final=final, auto_update=True)
    finish_jobs()


def get_compared_system(source: str = SOURCES[1]) -> Comparison:
    return Comparison.objects.get(first_line__source=source)


def copy_all_rows() -> None:
    pmids, entries, journals = (
        Citation.objects.count(),
        get_last_entry_id(),
        Journal.objects.count(),
    )
    pmid, entry, journal = (f"{{}} + copy * {step}" for step in (pmids, entries, journals))
    rekeyed = f"lpad(({journal.format('journal_id')})::text, 8, '0') || substr({{}}, 9)"
    copy_rows(Journal, id=journal, nlm_id="{} || '-' || copy", name="{} || '-' || copy")
    copy_rows(Citation, pmid=pmid, journal_id=journal)
    copy_rows(TermSet, id=entry, citation_id=pmid)
    copy_rows(Entry, id=entry, pmid=pmid, term_set_id=entry)
    copy_rows(
        ComparedCitation, citation_id=pmid, first_line_id=entry, final_id=entry, journal_id=journal
    )
    copy_rows(Rollup, "journal_id IS NOT NULL", journal_id=journal, key=rekeyed)
    copy_index_segments(pmids)
    copy_rows(checks.Result, pmid=pmid, term_set_id=entry, journal_id=journal)
    copy_rows(checks.Tally, journal_id=journal)

    for rollup in Rollup.objects.filter(journal=None):
        sums = {name: COPY_COUNT * getattr(rollup, name) for name in CountSums._fields}
        Rollup.objects.filter(pk=rollup.pk).update(
            counters=scale_json_numbers(rollup.counters), **sums
        )
    Swap.objects.update(citations=COPY_COUNT * F("citations"))
    Batch.objects.update(
        added=COPY_COUNT * F("added"), last_entry_id=COPY_COUNT * F("last_entry_id")
    )
    checks.State.objects.update(input_versions=read_check_versions())
    for comparison in Comparison.objects.all():
        comparison.input_versions |= read_citation_versions()
        comparison.save()
    for checkpoint in ComparisonCheckpoint.objects.all():
        checkpoint.tally = scale_json_numbers(checkpoint.tally)
        checkpoint.breakdown_totals = scale_json_numbers(checkpoint.breakdown_totals)
        checkpoint.save()
    # An import that changes nothing makes the comparison recompute its report from the totals.
    import_records([Record(pmid=1)], source="MTI", name="Nothing new")
    updating.update_auto_comparisons()
    assert get_compared_system().citations == COPY_COUNT * pmids


def copy_index_segments(pmid_step: int) -> None:
    for segment in list(IndexSegment.objects.all()):
        postings = msgspec.msgpack.decode(segment.postings)
        for copy in range(1, COPY_COUNT):
            shifted = {
                token: (np.frombuffer(pmids, "<u4") + copy * pmid_step).tobytes()
                for token, pmids in postings.items()
            }
            segment.pk, segment.postings = None, msgspec.msgpack.encode(shifted)
            segment.save()


def copy_rows(model: type[Model], where: str = "true", **changed: str) -> None:
    table = model._meta.db_table
    columns = [
        str(field.column)
        for field in model._meta.concrete_fields
        if field.column in changed or not field.auto_created
    ]
    values = [changed.get(name, "{}").format(f'"{name}"') for name in columns]
    names = ", ".join(f'"{name}"' for name in columns)
    with drop_indexes_temporarily(table), connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {table} ({names}) SELECT {', '.join(values)} "
            f"FROM generate_series(1, {COPY_COUNT - 1}) AS copy, {table} WHERE {where}"
        )


@contextmanager
def drop_indexes_temporarily(table: str) -> Iterator[None]:
    """Building an index once is several times faster than adding to it row by row."""
    with connection.cursor() as cursor:
        cursor.execute("SET maintenance_work_mem = '512MB'")
        cursor.execute(
            "SELECT indexname, indexdef FROM pg_indexes WHERE tablename = %s "
            "AND indexname NOT IN (SELECT conname FROM pg_constraint)",
            [table],
        )
        indexes = cursor.fetchall()
        for name, _ in indexes:
            cursor.execute(f"DROP INDEX {name}")
        yield
        for _, definition in indexes:
            cursor.execute(definition)


def scale_json_numbers(text: str) -> str:
    """Return the JSON `text` with every number multiplied by `COPY_COUNT`."""

    def scale_value(value: object) -> object:
        if isinstance(value, dict):
            return {key: scale_value(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(scale_value, value))
        return COPY_COUNT * value if isinstance(value, int | float) else value

    return msgspec.json.encode(scale_value(msgspec.json.decode(text))).decode()


def simulate_ratings(ratings: str) -> None:
    """Simulate one survey round per quarter, with five raters and two questions per citation."""
    today, rng = timezone.localdate(), random.Random(2)
    now = to_month_number(today)
    months = range(now - MONTH_COUNT + RECENT_MONTHS - 1, now, RECENT_MONTHS)
    for number in range(RATER_COUNT):
        create_user(username=f"rater{number}", roles=[Role.INDEXER])
    items_per_rater = -(-int(ratings) // (2 * len(months) * RATER_COUNT))
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")
    for month in months:
        minutes = max(
            5,
            round(
                items_per_rater * survey.estimate_minutes_per_citation()
                + planner.MINUTES_PER_CITATION / 2
            ),
        )
        actions.update_settings(
            user=None, survey_on=True, raters_per_item=5, weekly_minutes=minutes
        )
        survey_round = survey.open_round(to_month_date(month) + timedelta(days=20), seed=month)
        assert survey_round
        simulate_answers(
            survey_round.study, lambda *_: rng.choices(range(1, 6), [45, 33, 8, 12, 2])[0]
        )
        close_study(survey_round.study)
    Round.objects.update(settled=True)
    actions.update_settings(user=None, survey_on=False)
    finish_jobs()
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")


def print_site_ids() -> None:
    """Print the table sizes, and the ids for the placeholders in `scale.PAGES`."""
    journals = list(Journal.objects.order_by("pk").values_list("pk", flat=True))
    largest = Rollup.objects.filter(by="journal").order_by("-citations").values_list("journal")
    comparison = get_compared_system()
    ids = {
        "sizes": [model.objects.count() for model in (Citation, Journal, Rating, Flag)],
        "journals": random.Random(3).sample(journals, min(len(journals), 100)),
        "largest": [largest[0][0]],
        "flags": list(Flag.objects.values_list("pk", flat=True)[:100]),
        "comparison": [comparison.pk],
        "headings": [each["key"] for each in comparison.summary["most_removed"]],
        "groups": list(comparison.rollups.filter(by="month").values_list("key", flat=True)),
    }
    print(json.dumps(ids))


def time_intake(journals: str, iteration: str) -> None:
    """Print the seconds of each of `scale.INTAKE_STEPS`, for 4,000 new citations."""
    now, first = to_month_number(date.today()), 10**8 + 4000 * int(iteration)
    records = generate_sides(range(first, first + 4000), range(now - 1, now), int(journals))[:2]
    # Exclude import time, because a long-running worker has these modules loaded.
    import metrics.comparisons.rollup_updater
    import metrics.monitoring.flagging  # noqa: F401

    start = time.perf_counter()
    import_sides(*records)
    other_jobs = get_claimable_jobs().exclude(type_name="summaries.update_summary").order_by("pk")
    while job := other_jobs.first():
        run_job_now(job)
    imported_at = time.perf_counter()
    pipeline.update_flags()
    judged_at = time.perf_counter()
    finish_jobs()
    print(json.dumps(np.diff([start, imported_at, judged_at, time.perf_counter()]).tolist()))


def time_whole_jobs() -> None:
    """Print the seconds to set both systems side by side, and then to remove the second's batch."""
    comparisons, start = list(map(get_compared_system, SOURCES[1:])), time.perf_counter()
    create_system_comparison(comparisons)
    finish_jobs()
    compared_at = time.perf_counter()
    batch = Batch.objects.filter(files__source__name=SOURCES[2]).get()
    remove_batch(batch=batch, user=User.objects.get(username="head"))
    run_job_now(Job.objects.get(type_name="citations.remove_batch"))
    print(json.dumps([compared_at - start, time.perf_counter() - compared_at]))
    assert not TermSet.objects.filter(source__name=SOURCES[2]).exists()
