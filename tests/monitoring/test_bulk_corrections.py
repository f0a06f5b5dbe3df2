"""Invented records that were Automated and then Curated, with ten headings each."""

from datetime import date

import pytest
from msgspec.structs import replace

from metrics.monitoring import queries
from metrics.monitoring.models import Flag, JournalStatus, StatusLevel
from mtifl_eval.citations.actions import import_records
from mtifl_eval.citations.formats.records import Heading, Terms
from tests.monitoring.journals import (
    FINAL,
    SPRING_2025,
    YEAR_2024,
    create_standing_comparison,
    generate_pairs,
    import_pairs,
    run_scheduler,
)

pytestmark = pytest.mark.django_db

UNCHANGED, HEADING_ADDED = FINAL, FINAL[:9]
HEADING_SWAPPED = (*FINAL[:9], Heading(name="Emblems and Insignia"))


def replace_first_line(headings, journal, in_months):
    for first, final in generate_pairs(journal, in_months, 8):
        yield replace(first, terms=Terms(headings)), final


def import_snapshots(*groups):
    records = []
    for first, final in (pair for group in groups for pair in group):
        records.append(replace(final, method="Automated", terms=first.terms))
        records.append(replace(final, revised=date(2026, 1, 1)))
    import_records(records, source="MEDLINE", name="Snapshots")
    run_scheduler()


@pytest.mark.parametrize(
    ("first_line", "sentence"),
    [
        (
            HEADING_ADDED,
            "january 2025 to march 2025: one heading, heading 9, accounts for 18 of the 18",
        ),
        (HEADING_SWAPPED, "emblems and insignia for heading 9, accounts for 36 of the 36 changes"),
    ],
)
def test_a_bulk_correction_is_named_and_raises_no_flag(head, make_client, first_line, sentence):
    import_snapshots(
        replace_first_line(UNCHANGED, "Steady J", YEAR_2024),
        replace_first_line(first_line, "Steady J", SPRING_2025),
        generate_pairs("Falling J", YEAR_2024, 8),
        generate_pairs("Falling J", SPRING_2025, 5),
    )

    journal_status, client = JournalStatus.objects.get(name="Steady J"), make_client(head)
    assert journal_status.change < -0.05
    assert journal_status.status == StatusLevel.UNCLEAR
    assert [flag.journal.name for flag in Flag.objects.all()] == ["Falling J"]
    assert sentence in client.get(f"/overview/journals/{journal_status.journal_id}/").text.lower()
    assert "most of the changes in 1 journal." in client.get("/overview/").text


def test_the_overview_repeats_the_comparisons_warning_and_names_no_candidate(head, make_client):
    import_snapshots(replace_first_line(HEADING_ADDED, "Steady J", YEAR_2024))

    page = make_client(head).get("/overview/").text

    assert "accounts for 72 of the 72 changes" in page
    assert "Candidates for machine indexing" not in page


def test_a_bulk_correction_is_no_recovery():
    import_snapshots(
        generate_pairs("Falling J", YEAR_2024[:9], 8), generate_pairs("Falling J", YEAR_2024[9:], 3)
    )

    import_snapshots(replace_first_line(HEADING_ADDED, "Falling J", SPRING_2025))

    assert Flag.objects.get().holds
    assert JournalStatus.objects.get().status == StatusLevel.DROPPING


@pytest.mark.parametrize(("level", "flag_count"), [(8, 0), (3, 1)])
def test_after_a_bulk_correction_only_a_fall_below_the_floor_is_flagged(level, flag_count):
    import_snapshots(
        replace_first_line(HEADING_ADDED, "Falling J", YEAR_2024),
        generate_pairs("Falling J", SPRING_2025, level),
    )

    assert Flag.objects.count() == flag_count


def test_one_dominant_error_of_another_source_is_flagged_and_named():
    import_pairs(
        replace_first_line(UNCHANGED, "Falling J", YEAR_2024),
        replace_first_line(HEADING_SWAPPED, "Falling J", SPRING_2025),
    )
    create_standing_comparison()
    run_scheduler()

    assert (
        "accounts for 36 of the 36 changes" in queries.serialize_flag(Flag.objects.get())["reason"]
    )
