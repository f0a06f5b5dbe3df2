"""One fall is one flag, and missing data is never recovery."""

import random
from datetime import date

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from msgspec.structs import replace

from metrics.comparisons.actions import delete_comparison, set_auto_update
from metrics.comparisons.models import Comparison
from metrics.monitoring import actions, pipeline, survey
from metrics.monitoring.models import DashboardSnapshot, Flag, JournalStatus, StatusLevel
from mtifl_eval.citations.actions import import_records, remove_batch
from mtifl_eval.citations.models import Batch
from surveys.rating.lifecycle import close_study
from surveys.rating.simulation import simulate_answers
from tests.monitoring.journals import (
    SPRING_2025,
    YEAR_2024,
    create_standing_comparison,
    generate_pairs,
    import_pairs,
    list_months,
    run_scheduler,
)

pytestmark = [pytest.mark.django_db, pytest.mark.database_independent]

MONTHS = list_months(date(2010, 1, 1), 160)
FALLING = "Falling J"


def list_flags():
    return list(Flag.objects.order_by("pk").values_list("kind", "holds"))


def get_status(journal=FALLING):
    return StatusLevel(JournalStatus.objects.get(name=journal).status)


def close_open_flags(head):
    for flag in Flag.objects.filter_open():
        actions.close_flag(flag=flag, user=head, note="Seen")


def import_falling_journal():
    import_pairs(generate_pairs(FALLING, YEAR_2024, 8), generate_pairs(FALLING, SPRING_2025, 3))


@pytest.mark.parametrize(
    ("initial", "later", "expected"),
    [
        pytest.param([8] * 12 + [3], [3] * 28, [("drop", 0, True)], id="one step, then level"),
        pytest.param([8] * 12 + [7] * 3, [7] * 15, [("drop", 0, True)], id="above the floor"),
        pytest.param([8] * 9 + [2] * 7, [2] * 3, [("drop", 0, True)], id="both rules at once"),
        pytest.param([8] * 12 + [5], [2] * 5, [("drop", 0, True)], id="a fall in mid-month"),
        pytest.param([4] * 12, [4] * 13, [("low", 0, True)], id="always low"),
        pytest.param(
            [8] * 12 + [6] * 3, [4] * 6, [("drop", 0, True), ("drop", 3, True)], id="a further fall"
        ),
        pytest.param(
            [5] * 12, [2] * 4, [("low", 0, True), ("drop", 3, True)], id="low, then a fall"
        ),
        pytest.param(
            [8] * 12 + [6] * 3,
            [8] * 5 + [4],
            [("drop", 0, False), ("drop", 6, True)],
            id="a relapse",
        ),
        pytest.param(
            [8] * 12 + [2] * 3, [2] * 5 + [8] * 6, [("drop", 0, False)], id="a low year's recovery"
        ),
        pytest.param([8] * 12 + [5], [5] * 2 + [8] * 9, [("drop", 0, False)], id="an early flag"),
        pytest.param([8] * 12 + [2] * 3, [6] * 13, [("drop", 0, True)], id="a partial recovery"),
    ],
)
def test_each_fall_raises_one_flag(head, initial, later, expected):
    """`initial` and `later` are each month's F1 in tenths. Every flag is closed at once."""
    levels = zip(MONTHS, initial + later, strict=False)
    import_pairs(*(generate_pairs(FALLING, [month], level) for month, level in levels))
    create_standing_comparison()
    evaluated = MONTHS[len(initial) - 1 : len(initial + later)]

    for month in evaluated:
        pipeline.update_flags(month)
        close_open_flags(head)

    flags = Flag.objects.order_by("pk")
    assert [(it.kind, evaluated.index(it.month), it.holds) for it in flags] == expected


def test_the_reason_keeps_the_level_before_the_fall():
    import_pairs(generate_pairs(FALLING, MONTHS[:12], 8), generate_pairs(FALLING, MONTHS[12:30], 3))
    create_standing_comparison()

    for month in (MONTHS[12], MONTHS[29]):
        pipeline.update_flags(month)

    assert Flag.objects.get().reason.startswith("F1 fell from 80.0% to 30.0%, on 18 citations")
    assert get_status() == StatusLevel.LOW


@pytest.mark.parametrize("journal", ["Steady J", FALLING])
@pytest.mark.parametrize("is_flagged_first", [True, False])
def test_one_record_dated_four_months_later_hides_no_fall(
    head, make_client, journal, is_flagged_first
):
    import_falling_journal()
    create_standing_comparison()
    if is_flagged_first:
        run_scheduler()

    import_pairs(generate_pairs(journal, [date(2025, 7, 1)], 9, per_month=1))
    run_scheduler()

    assert (list_flags(), get_status()) == ([("drop", True)], StatusLevel.DROPPING)
    page = make_client(head).get("/overview/").text
    assert "from 80.0% to 30.0%, on 18 citations in the 3 months to March 2025" in page
    assert "no longer holds" not in page


def test_a_removed_batch_is_no_recovery_but_corrected_terms_are(admin):
    import_pairs(generate_pairs(FALLING, YEAR_2024, 8))
    import_pairs(generate_pairs(FALLING, SPRING_2025, 3))
    create_standing_comparison()
    run_scheduler()

    remove_batch(batch=Batch.objects.first(), user=admin)
    run_scheduler(2)
    assert (list_flags(), get_status()) == ([("drop", True)], StatusLevel.DROPPING)

    import_pairs(generate_pairs(FALLING, SPRING_2025, 8))
    run_scheduler()
    assert (list_flags(), get_status()) == ([("drop", False)], StatusLevel.GOOD)


@pytest.mark.parametrize("change", ["stopped", "deleted"])
def test_a_flag_persists_without_its_comparison_and_is_not_duplicated(
    head, indexer, make_client, change
):
    import_falling_journal()
    comparison = create_standing_comparison()
    actions.update_settings(user=head, survey_on=True, weekly_minutes=40)
    study = survey.open_round(date(2025, 4, 7)).study
    simulate_answers(study, lambda assignment, question: 1)
    close_study(study)
    actions.update_settings(user=head, survey_on=False)
    run_scheduler()

    if change == "stopped":
        set_auto_update(comparison=comparison, auto_update=False, user=head)
    else:
        delete_comparison(comparison=comparison, user=head)
    run_scheduler()

    assert JournalStatus.objects.get().rating == 1  # which alone would be "Above the floor"
    assert (list_flags(), get_status()) == ([("drop", True)], StatusLevel.DROPPING)
    assert f"Its comparison was {change}" in make_client(head).get("/overview/").text

    comparison = create_standing_comparison(name="Another name")
    run_scheduler(2)

    assert list_flags() == [("drop", True)]
    assert (Flag.objects.get().comparison, Flag.objects.get().remarks) == (comparison, "")


def test_another_first_line_overrides_a_closed_flag_of_a_deleted_comparison(head):
    import_falling_journal()
    better = [first for first, _ in generate_pairs(FALLING, YEAR_2024 + SPRING_2025, 8)]
    import_records(better, source="Model", name="A better first line")
    comparison, _ = create_standing_comparison(), create_standing_comparison(source="Model")
    run_scheduler()
    assert sorted(JournalStatus.objects.values_list("status", flat=True)) == [
        StatusLevel.DROPPING,
        StatusLevel.GOOD,
    ]

    delete_comparison(comparison=comparison, user=head)
    run_scheduler()
    assert get_status() == StatusLevel.DROPPING

    close_open_flags(head)
    run_scheduler()
    assert get_status() == StatusLevel.GOOD


def test_one_later_record_hides_no_system_wide_shift():
    import_pairs(
        (
            replace(first, pmid=first.pmid + 10**7 * n),
            replace(final, pmid=final.pmid + 10**7 * n, journal=f"J {n}"),
        )
        for n in range(1, 31)
        for month, level in [(YEAR_2024[0], 8), (SPRING_2025[2], 7)]
        for first, final in generate_pairs("Steady J", [month], level, per_month=10)
    )
    import_pairs(generate_pairs("Steady J", [date(2025, 7, 1)], 8, per_month=1))
    create_standing_comparison()
    run_scheduler()

    summary = DashboardSnapshot.objects.get().summaries["f1"]
    assert (summary.shift, summary.change_month) == (pytest.approx(-0.1), SPRING_2025[2])


@pytest.mark.parametrize("seed", range(2))
def test_flags_match_the_true_level_under_random_actions(head, seed):
    """The model is the journal's true level: each step down is a flag, until a full recovery."""
    generator = random.Random(seed)
    import_pairs(generate_pairs(FALLING, MONTHS[:12], 9, per_month=10))
    create_standing_comparison()
    level, month_count, expected_holds = 9, 12, []
    data_actions = ["fall", "fall", "continue", "recover"]
    for _ in range(14):
        action = generator.choice([*data_actions, "stray", "stray", "close", "stop", "delete"])
        comparison = Comparison.objects.first()
        if action in data_actions:
            create_standing_comparison()
            if action == "fall" and level > 1:
                level -= 4
                expected_holds.append(True)
            elif action == "recover":
                level, expected_holds = 9, [False] * len(expected_holds)
            # A level lasts long enough for the next step to differ from the year before it.
            for count in (3, 6):
                import_pairs(
                    generate_pairs(
                        FALLING, MONTHS[month_count : month_count + count], level, per_month=10
                    )
                )
                month_count += count
                pipeline.update_flags()
        elif action == "stray":
            stray_index = month_count + generator.randrange(9)
            import_pairs(generate_pairs("Steady J", [MONTHS[stray_index]], 8, per_month=1))
        elif action == "close":
            close_open_flags(head)
        elif comparison and action == "stop":
            set_auto_update(comparison=comparison, auto_update=False, user=head)
        elif comparison:
            delete_comparison(comparison=comparison, user=head)
        pipeline.update_flags()

        assert [holds for _, holds in list_flags()] == expected_holds
        if any(expected_holds):
            assert get_status() in (StatusLevel.DROPPING, StatusLevel.LOW)


@pytest.mark.django_db(transaction=True)
def test_flags_of_the_first_release_are_restored_and_not_duplicated(head):
    """0.1.0 stored no identity, and cleared `holds` when a comparison was deleted."""
    import_falling_journal()
    comparison = create_standing_comparison()
    run_scheduler()
    delete_comparison(comparison=comparison, user=head)
    Flag.objects.update(holds=False)
    executor = MigrationExecutor(connection)
    executor.migrate([("monitoring", "0001_initial")])
    executor.loader.build_graph()
    executor.migrate(executor.loader.graph.leaf_nodes())

    run_scheduler()
    assert Flag.objects.get().comparison_identity == ""
    assert (list_flags(), get_status()) == ([("drop", True)], StatusLevel.DROPPING)

    comparison = create_standing_comparison()
    run_scheduler(2)
    assert Flag.objects.get().comparison == comparison
