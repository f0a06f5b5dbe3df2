import json
from datetime import date

import pytest
from django.core.management import call_command
from django.db import IntegrityError, transaction
from msgspec.structs import replace

from metrics.comparisons.actions import delete_comparison
from metrics.monitoring import actions, pipeline, queries
from metrics.monitoring.models import DashboardSnapshot, Flag, JournalStatus, StatusLevel
from mtifl_eval.citations.actions import import_records
from mtifl_eval.citations.formats.records import Heading, Terms
from tests.monitoring.journals import (
    FINAL,
    SPRING_2025,
    YEAR_2024,
    create_example_journals,
    create_standing_comparison,
    generate_pairs,
    import_pairs,
)
from tests.support.errors import expect_user_error

pytestmark = [pytest.mark.django_db, pytest.mark.database_independent]


def run_flags_command(capsys):
    call_command("flags", json=True)
    flags = json.loads(capsys.readouterr().out)["flags"]
    return [tuple(each[key] for key in ("journal", "kind", "measure", "month")) for each in flags]


def test_each_journal_gets_its_status_and_too_few_citations_give_unknown(capsys):
    create_example_journals()

    rows = JournalStatus.objects.order_by("rank")
    assert [(it.name, StatusLevel(it.status).label, it.compared, it.f1) for it in rows] == [
        ("Falling J", "Dropping", 72, pytest.approx(0.75)),
        ("Poor J", "Low", 72, pytest.approx(0.4)),
        ("Fair J", "Above the floor", 72, pytest.approx(0.6)),
        ("Steady J", "Reliably good", 72, pytest.approx(0.8)),
        ("Tiny J", "Not enough data", 6, None),
    ]
    # Each citation is 0.1 from its month's F1, and a month of 6 has 5 degrees of freedom.
    assert rows[1].f1_high - 0.4 == pytest.approx(1.959964 * (0.06 / 5 / 72) ** 0.5)
    assert run_flags_command(capsys) == [
        ("Falling J", "drop", "f1", "2025-03"),
        ("Poor J", "low", "f1", "2025-03"),
    ]


def test_stored_and_printed_keys_are_those_of_the_first_release():
    import_pairs(generate_pairs("Poor J", SPRING_2025, 4))
    create_standing_comparison()
    pipeline.update_flags()
    flag = Flag.objects.get()

    assert " ".join(json.loads(flag.evidence_json)) == (
        "year recent before floor chance_low change shift p_drop low drop clear good months "
        "bulk_correction"
    )
    assert " ".join(json.loads(DashboardSnapshot.objects.get().summaries_json)["f1"]) == (
        "year trend floor judged low shift change citation_variance month_variance offsets "
        "change_month bulk_correction bulk_corrected_journals"
    )
    assert " ".join(queries.serialize_flag(flag)["evidence"]) == (
        "floor chance_low change shift year recent before p_drop"
    )


def test_flags_need_nothing_but_automated_and_curated_snapshots(capsys):
    pairs = [*generate_pairs("Poor J", YEAR_2024, 4), *generate_pairs("Steady J", YEAR_2024, 8)]
    automated = [replace(it, method="Automated", terms=first.terms) for first, it in pairs]
    curated = [replace(it, revised=date(2025, 6, 1)) for _, it in pairs]
    import_records(curated + automated, source="MEDLINE", name="Snapshots")

    assert run_flags_command(capsys) == [("Poor J", "low", "f1", "2024-12")]


def test_with_no_data_the_command_says_what_it_needs(capsys):
    call_command("flags")

    assert "no F1 and no rating" in capsys.readouterr().err


def test_a_month_in_the_future_does_not_move_the_windows(capsys):
    import_pairs(
        generate_pairs("Poor J", YEAR_2024, 4),
        generate_pairs("Steady J", [date(2999, 1, 1)], 8, per_month=1),
    )
    create_standing_comparison()

    assert run_flags_command(capsys) == [("Poor J", "low", "f1", "2024-12")]


def test_rule_checks_flag_only_a_journal_without_a_first_line(capsys, head):
    invalid_terms = Terms((*FINAL, Heading(name="Child")))  # an age group without Humans
    for journal in ("Steady J", "Poor J"):
        pairs = list(generate_pairs(journal, YEAR_2024, 8))
        with_violations = [(first, replace(it, terms=invalid_terms)) for first, it in pairs[::2]]
        with_violations += pairs[1::2]
        if journal == "Steady J":
            import_pairs(with_violations)
        else:
            import_records(
                [it for _, it in with_violations], source="MEDLINE", name="No first line"
            )
    create_standing_comparison()

    assert run_flags_command(capsys) == [("Poor J", "low", "rules", "2024-12")]
    assert Flag.objects.get().reason.startswith("50.0% of citations break an indexing rule")
    actions.update_settings(user=head, source="MTI")
    audit = actions.send_to_review(flag=Flag.objects.get(), user=head)
    assert [it.citation.journal.name for it in audit.items.all()] == ["Poor J"] * 12


def test_evidence_is_kept_after_a_floor_change_or_a_deleted_comparison(head):
    import_pairs(generate_pairs("Poor J", YEAR_2024, 4))
    comparison = create_standing_comparison()
    pipeline.update_flags()

    actions.update_settings(user=head, f_floor=0.3)
    pipeline.update_flags()
    flag = Flag.objects.get()
    assert (flag.holds, flag.state) == (False, "open")
    assert (flag.evidence.floor, flag.latest.floor) == (0.55, 0.3)

    delete_comparison(comparison=comparison, user=head)
    pipeline.update_flags()
    assert "below the floor of 55.0%" in Flag.objects.get().reason
    assert DashboardSnapshot.objects.get().comparison is None


def test_the_database_refuses_a_second_open_flag_and_closing_needs_a_note(head):
    import_pairs(generate_pairs("Poor J", SPRING_2025, 4))
    create_standing_comparison()
    pipeline.update_flags()
    flag, copy = Flag.objects.get(), Flag.objects.get()
    copy.pk = None

    with pytest.raises(IntegrityError), transaction.atomic():
        copy.save()
    with expect_user_error("note_required"):
        actions.close_flag(flag=flag, user=head, note=" ")
    actions.close_flag(flag=flag, user=head, note="First")
    with expect_user_error("flag_closed"):
        actions.close_flag(flag=flag, user=head, note="Second")
    assert Flag.objects.get().note == "First"
