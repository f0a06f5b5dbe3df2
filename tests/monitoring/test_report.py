from datetime import date, datetime

import pytest
from django.utils import timezone

from metrics.monitoring import actions
from metrics.monitoring.models import Flag
from metrics.monitoring.periods import build_presets
from mtifl_eval.citations.models import Batch
from tests.monitoring.journals import create_example_journals


@pytest.mark.parametrize(
    ("today", "expected"),
    [
        (
            date(2027, 1, 8),
            ["December 2026", "October to December 2026", "January to December 2026"],
        ),
        (
            date(2024, 3, 31),
            ["February 2024", "October to December 2023", "January to December 2023"],
        ),
        (date(2024, 7, 1), ["June 2024", "April to June 2024", "January to December 2023"]),
    ],
)
def test_presets_are_whole_calendar_periods(today, expected):
    assert [str(period) for period in build_presets(today).values()] == expected


@pytest.mark.django_db
def test_a_report_covers_exactly_its_period(make_client, head, assign_blind_work):
    def to_time(*parts):
        return timezone.make_aware(datetime(*parts))

    create_example_journals()
    actions.close_flag(flag=Flag.objects.get(journal__name="Poor J"), user=head, note="Known.")
    Flag.objects.update(raised_at=to_time(2025, 1, 1))
    Flag.objects.exclude(closed_at=None).update(
        raised_at=to_time(2024, 12, 31, 23, 59), closed_at=to_time(2025, 3, 31, 23, 59)
    )
    Batch.objects.filter(name="Final").update(finished_at=to_time(2025, 2, 1))
    client, url = make_client(head), "/overview/report/?start=2025-01-01&end=2025-03-31"

    report = client.get(url).context["report"]

    # Four journals have 18 citations a quarter, and retain 8, 6, 4 and 6 of 10 headings, or before
    # the fall 8, 8, 4 and 6. Tiny J has 6 citations that retain 1: (18 × 24 + 6) / 780 = 56.2%.
    f1, flags = report.findings
    assert f1.startswith("F1 was 56.2% (")
    assert "on 78 citations of January to March 2025, against 65.0% (" in f1
    assert flags == "1 flag was raised and 1 closed, which left 1 open."
    assert report.sections[-1].content[0].rows == [[1, 4 * 15 * 6 + 6, 0, 0, 0, 0]]
    assert "Poor J" in client.get(f"{url}&download=report.html").text
    assert "must start before" in client.get(url.replace("2025-01", "2026-01")).text

    assign_blind_work(1)
    assert client.get(f"{url}&download=report.html").status_code == 409
