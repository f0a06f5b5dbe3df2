"""A published result comes from one state of the data, whenever imports and removals run.

Writes run on a second connection, between two SQL statements of the operation under test. The
expected results are computed from the records in memory, for each state that the data has had.
"""

import dataclasses
import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import date, timedelta
from itertools import count

import pytest
from django.db import connection
from django.test import Client

from metrics.api import tokens
from metrics.comparisons import actions, queries, updating
from metrics.comparisons.models import Comparison
from metrics.comparisons.system_comparisons import update_system_comparison
from metrics.scoring.evaluation import Evaluation
from metrics.scoring.inputs import ScoringInputs, ScoringSettings
from metrics.scoring.pairing import score_records
from metrics.scoring.profiles import compute_record_profile
from metrics.scoring.systems import compare_systems
from metrics.suggestions import computing as model_computing
from metrics.suggestions.models import IndexingModel
from metrics.summaries import actions as profile_actions
from metrics.summaries import computing as profile_computing
from mtifl_eval.citations import consistency, rows
from mtifl_eval.citations.actions import import_records, remove_batch
from mtifl_eval.citations.importing import batches, stages, undo
from mtifl_eval.citations.models import Batch
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.locks import try_lock
from mtifl_eval.jobs.models import Job
from mtifl_eval.jobs.runner import run_queued
from mtifl_eval.reporting.charts import Chart
from tests.comparisons.commands import run_command
from tests.scoring.examples import VOCABULARY, generate_records
from tests.support.errors import expect_user_error

pytestmark = pytest.mark.django_db(transaction=True)

SOURCES = ("MTI", "Other", "MEDLINE")
MTI, OTHER, MEDLINE = (Selection(source=name) for name in SOURCES)
PMIDS = range(1, 25)
ROUND_COUNT = 10


class SimulatedKill(BaseException):
    """Leaves a batch half written, as the death of its process would."""


class RandomWriter:
    """Performs random writes, and records each resulting state as records by source and PMID."""

    def __init__(self, seed):
        self.rng, self.day_numbers = random.Random(seed), count()
        self.batches, self.states, self.interleaved_count = {}, [], 0
        for source in SOURCES:
            self.import_batch(source, PMIDS)
        self.permanent_ids, self.states = set(self.batches), self.states[-1:]

    def generate_records(self, source, pmids):
        revised = date(2025, 1, 1) + timedelta(days=next(self.day_numbers))
        return generate_records(
            pmids, self.rng.random(), first_line=source != "MEDLINE", revised=revised
        )

    def record_state(self):
        state = {source: {} for source in SOURCES}
        for source, records in self.batches.values():
            state[source] |= records
        self.states.append(state)

    def import_batch(self, source, pmids):
        records = self.generate_records(source, pmids)
        batch = import_records(records.values(), source=source)
        self.batches[batch.pk] = source, records
        self.record_state()
        return batch

    def remove_batch(self, batch_id, is_killed=False):
        def report_progress(done, total, message):
            if is_killed and done:
                raise SimulatedKill

        with suppress(SimulatedKill):
            stages.remove_batch(Batch.objects.get(pk=batch_id), report_progress)
        del self.batches[batch_id]
        self.record_state()

    def kill_import(self):
        def yield_records():
            yield from self.generate_records("MEDLINE", PMIDS[::2]).values()
            raise SimulatedKill

        with suppress(SimulatedKill):
            import_records(yield_records())

    def write_randomly(self):
        removable_ids = sorted(self.batches.keys() - self.permanent_ids)
        draw = self.rng.random()
        if draw < 0.45 and removable_ids:
            self.remove_batch(self.rng.choice(removable_ids), is_killed=draw < 0.15)
        elif draw > 0.85:
            self.kill_import()
        else:
            pmids = self.rng.sample(PMIDS, self.rng.choice([4, 16]))
            self.import_batch(self.rng.choice(SOURCES), pmids)

    @contextmanager
    def interleave_writes(self, statement_count, write=None):
        """Run `write` before two random statements out of the next `statement_count`."""
        due = sorted(self.rng.sample(range(statement_count), 2))
        indexes, has_written = count(), False

        def write_on_own_connection():
            try:
                with try_lock(batches.IMPORT_LOCK) as is_free:
                    pass
                if is_free:
                    (write or self.write_randomly)()
                return is_free
            finally:
                connection.close()

        def run_statement(execute, sql, *arguments):
            nonlocal has_written
            # An open write transaction would block the second connection.
            is_write = not sql.startswith(("SELECT", "SET TRANSACTION"))
            has_written = connection.in_atomic_block and (has_written or is_write)
            holds_lock = has_written or (
                connection.in_atomic_block and connection.vendor == "sqlite"
            )
            if due and next(indexes) >= due[0] and not holds_lock:
                with ThreadPoolExecutor(1) as executor:
                    if executor.submit(write_on_own_connection).result():
                        self.interleaved_count += 1
                        del due[0]
            return execute(sql, *arguments)

        with connection.execute_wrapper(run_statement):
            yield

    @contextmanager
    def run_round(self, statement_count):
        """Yield a function that lists the states which the data has had during the block."""
        self.write_randomly()
        start_index = len(self.states) - 1
        with self.interleave_writes(statement_count):
            yield lambda: self.states[start_index:]


@pytest.fixture
def writer(release, monkeypatch, request):
    monkeypatch.setattr(updating, "CHUNK_SIZE", 8)
    monkeypatch.setattr(profile_computing, "CHUNK_SIZE", 8)
    monkeypatch.setattr(rows, "CHUNK_SIZE", 8)
    monkeypatch.setattr(undo, "CHUNK_SIZE", 8)
    monkeypatch.setattr(
        Chart, "render_svg", lambda *args: '<svg xmlns="http://www.w3.org/2000/svg"/>'
    )
    return RandomWriter(seed=request.node.name)


def normalize_json(value):
    return json.loads(json.dumps(value), parse_float=lambda text: round(float(text), 7))


def compute_report(state, source="MTI"):
    inputs = ScoringInputs({source: state[source]}, state["MEDLINE"], ScoringSettings(VOCABULARY))
    return normalize_json(Evaluation(inputs, source).build_report() | {"reference_warning": None})


def compute_side_by_side(state):
    results = {
        item: score_records(state[item], state["MEDLINE"], VOCABULARY) for item in SOURCES[:2]
    }
    return normalize_json(
        compare_systems({name: (item.pmids, item.counts) for name, item in results.items()})
    )


def remove_comparison_ids(summary):
    for system in summary["systems"]:
        del system["comparison"]
    return normalize_json(summary)


def test_compare_reports_the_state_after_a_removal_that_interrupts_it(writer, monkeypatch):
    removable_ids = [writer.import_batch("MTI", PMIDS).pk]

    def remove_batch_midway(command, done, total, message):
        if done and removable_ids:
            writer.remove_batch(removable_ids.pop())

    target = "metrics.summaries.management.commands.compare.Command.report_waiting"
    monkeypatch.setattr(target, remove_batch_midway)

    report = normalize_json(json.loads(run_command("compare", "MTI", "MEDLINE", "--json")))

    assert report == compute_report(writer.states[-1]) != compute_report(writer.states[-2])


def test_a_removal_counts_as_a_write_from_the_moment_it_holds_the_lock(writer, admin):
    remove_batch(batch=writer.import_batch("MTI", PMIDS), user=admin)
    Job.objects.filter(key__startswith="remove-batch-").update(state=Job.State.RUNNING)

    def stop_waiting(done, total, message):
        raise UserError(message, code="waiting")

    def read_on_own_connection():
        with closing(connection):
            return consistency.read_consistently(Batch.objects.count, stop_waiting)

    with ThreadPoolExecutor(1) as executor:
        with try_lock(batches.IMPORT_LOCK), expect_user_error("waiting"):
            executor.submit(read_on_own_connection).result()
        assert executor.submit(read_on_own_connection).result() == 4


def test_compare_prints_one_state(writer):
    for _ in range(ROUND_COUNT):
        with writer.run_round(statement_count=130) as list_states:
            output = run_command("compare", "MTI", "MEDLINE", "--also", "Other", "--json")

        report = normalize_json(json.loads(output))
        systems = remove_comparison_ids(report.pop("side_by_side"))
        assert any(
            report == compute_report(state) and systems == compute_side_by_side(state)
            for state in reversed(list_states())
        )
    assert writer.interleaved_count >= ROUND_COUNT


def test_a_reader_sees_one_state_or_no_results_at_every_step_of_an_update(writer):
    comparison = actions.create_comparison(first_line=MTI, final=MEDLINE, auto_update=True)
    reports = []

    def read_report(done, total, message):
        reports.append(queries.load_report(Comparison(pk=comparison.pk)))

    for _ in range(ROUND_COUNT):
        with writer.run_round(statement_count=70):
            updating.update_comparison(comparison, read_report)
    run_queued()
    updating.update_comparison(comparison)

    expected = [compute_report(state) for state in writer.states]
    assert None in reports and any(reports)
    assert all(normalize_json(report) in expected for report in reports if report)
    assert normalize_json(queries.load_report(comparison)) == expected[-1]


def test_pages_and_the_api_show_one_state_while_an_update_runs(writer, head, make_client):
    comparison = actions.create_comparison(first_line=MTI, final=MEDLINE, auto_update=True)
    client = make_client(head)
    api = Client(headers={"Authorization": f"Bearer {tokens.create_token(user=head, name='Test')}"})
    observed = []

    def write_and_update():
        writer.write_randomly()
        if writer.rng.random() < 0.8:
            updating.update_comparison(Comparison(pk=comparison.pk))

    for _ in range(ROUND_COUNT // 2):
        updating.update_comparison(comparison)
        with writer.interleave_writes(24, write_and_update):
            context = client.get(f"{comparison.get_absolute_url()}groups/").context
        if summary := context["summary"]:
            header, *rows = dataclasses.replace(context["table"], all_rows=None).values()
            retained = [row[header.index("Retained")] for row in rows]
            observed.append([summary["levels"], summary["changed_citations"], sorted(retained)])
        updating.update_comparison(comparison)
        with writer.interleave_writes(20, write_and_update):
            report = api.get(f"/api/v1/comparisons/{comparison.pk}?by=journal").json()["report"]
        if report:
            retained = [row["retained"] for row in report["by_journal"]]
            observed.append([report["levels"], report["changed_citations"], sorted(retained)])

    expected = [
        [
            item["levels"],
            item["changed_citations"],
            sorted(row["retained"] for row in item["by_journal"]),
        ]
        for item in map(compute_report, writer.states)
    ]
    assert len(observed) >= ROUND_COUNT // 2
    assert all(observation in expected for observation in normalize_json(observed))


def test_a_side_by_side_table_has_one_state(writer):
    comparisons = [
        actions.create_comparison(first_line=item, final=MEDLINE) for item in (MTI, OTHER)
    ]
    system_comparison = actions.create_system_comparison(comparisons)

    for _ in range(ROUND_COUNT // 2):
        with writer.run_round(statement_count=130) as list_states:
            update_system_comparison(
                system_comparison, consistency.ignore_progress, update_fixed=True
            )

        system_comparison.refresh_from_db()
        assert remove_comparison_ids(system_comparison.summary) in map(
            compute_side_by_side, list_states()
        )


def test_a_profile_has_one_state(writer):
    profile = profile_actions.create_profile(
        [("A", MEDLINE), ("B", Selection(source="MEDLINE", year_from=2000))]
    )

    def list_groups(journals):
        return normalize_json({journal["journal"]: journal["groups"] for journal in journals})

    for _ in range(ROUND_COUNT):
        with writer.run_round(statement_count=12) as list_states:
            profile_computing.update_profile(profile, consistency.ignore_progress)

        groups = [state["MEDLINE"].values() for state in list_states()]
        expected = [list_groups(compute_record_profile(item, item)["journals"]) for item in groups]
        assert list_groups(profile.journals.values_list("result", flat=True)) in expected


def test_training_reads_one_state(writer, monkeypatch):
    training_sets = []

    def record_training_set(records, *arguments, **options):
        training_sets.append({item.pmid: (item.journal, item.terms) for item in records})
        raise UserError("The test needs only the training set.", code="captured")

    monkeypatch.setattr(model_computing, "train_recommender", record_training_set)
    model = IndexingModel(selection=MEDLINE.to_json())

    for _ in range(2 * ROUND_COUNT):
        with writer.run_round(statement_count=3) as list_states, expect_user_error("captured"):
            model_computing.train_model(model, consistency.ignore_progress)

        assert training_sets[-1] in [
            {pmid: (item.journal, item.terms) for pmid, item in state["MEDLINE"].items()}
            for state in list_states()
        ]
