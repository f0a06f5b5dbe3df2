"""Creates the demo's rating results: an analysis of each study, and one uploaded file."""

import io
import random

from django.core.files.base import ContentFile

from metrics.rating_results.actions import confirm_upload, create_upload, handle_study_change
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.formats.mapping import FileMapping
from mtifl_eval.reporting.spreadsheets import write_csv
from surveys.rating.models import Study
from surveys.rating.planner import DEFAULT_MARGIN

# Counts of the five answers, for MeSH and then IM terms, that give the means and t values of
# Roy's Table 8. They are one of several solutions, and not her data.
COUNTS = {
    ("J Appl Microbiol", "Human"): ([9, 7, 1, 6, 1], [9, 6, 1, 7, 1]),
    ("J Appl Microbiol", "MTIFL"): ([14, 8, 0, 2, 0], [15, 7, 0, 2, 0]),
    ("ISME J", "Human"): ([9, 11, 2, 2, 0], [11, 9, 2, 2, 0]),
    ("ISME J", "MTIFL"): ([10, 9, 2, 2, 1], [10, 9, 2, 2, 1]),
}


def populate_demo() -> None:
    for study in Study.objects.exclude(opened_at=None):
        handle_study_change(study)
    rng = random.Random(2012)
    rows: list[list[object]] = [["rater", "pmid", "journal", "arm", "mesh", "im"]]
    for group, ((journal, arm), questions) in enumerate(COUNTS.items()):
        answers = [rng.sample(range(1, 6), 24, counts=counts) for counts in questions]
        for n, ratings in enumerate(zip(*answers, strict=True)):
            rows.append(
                [f"Rater {n % 4 + 1}", 999_000_000 + 6 * group + n // 4, journal, arm, *ratings]
            )
    text = io.StringIO()
    write_csv(rows, text)
    head = User.objects.get(username="head")
    upload = create_upload(
        file=ContentFile(text.getvalue().encode(), name="simulated-ratings.csv"),
        name="Pilot survey of two journals (simulated)",
        margin=DEFAULT_MARGIN,
        user=head,
    )
    confirm_upload(upload, FileMapping(upload.file_name), "Human", head)
