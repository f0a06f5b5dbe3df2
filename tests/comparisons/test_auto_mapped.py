"""Added headings that PubMed XML marks with AutoHM are counted separately."""

import json
from pathlib import Path

from metrics.comparisons.models import Comparison
from metrics.scoring.heading_encoder import HeadingEncoder
from metrics.scoring.scorer import score_pairs
from metrics.scoring.totals import ScoreTotals
from mtifl_eval.citations.actions import import_records
from mtifl_eval.citations.formats import read_file
from mtifl_eval.citations.formats.records import Heading, Terms
from mtifl_eval.citations.models import TermSet
from tests.comparisons.commands import run_command

FIRST, FINAL = (
    Path(__file__).parents[1] / f"citations/samples/autohm-{side}.xml"
    for side in ("first", "final")
)
SENTENCE = "1 of the 1 added heading"


def build_terms(letters):
    """Return one heading per letter. A lower-case letter has AutoHM."""
    return Terms(tuple(Heading("", c.upper(), is_auto_mapped=c.islower()) for c in letters))


def test_only_additions_count_and_subtracting_cancels_them():
    sides = [("A", "Abc"), ("A", "ABc"), ("AB", "Ac"), ("AB", "Ab"), ("a", "aB")]
    pairs = [(build_terms(first), build_terms(final)) for first, final in sides]
    scored, totals = score_pairs(HeadingEncoder(None, {}), pairs), ScoreTotals()

    totals.add(scored)
    assert totals.auto_mapped == {"added": 2 + 1 + 1, "citations": 1}
    totals.add(scored, -1)
    assert totals.auto_mapped == {"added": 0, "citations": 0}


def test_score_reports_them():
    report = json.loads(run_command("score", FIRST, FINAL, "--json"))
    text = run_command("score", FIRST, FINAL)

    assert report["auto_mapped"] == {"added": 1, "citations": 1}
    assert report["levels"]["heading"]["recall"] == 2 / 3
    assert SENTENCE in text and "without them, recall is 100.0%" in text


def test_compare_and_the_page_report_them(make_client, head, run_jobs):
    for path in (FIRST, FINAL):
        import_records(read_file(path))
    run_jobs()

    assert SENTENCE in make_client(head).get(Comparison.objects.get().get_absolute_url()).text
    report = json.loads(run_command("compare", "MEDLINE", "MEDLINE", "--json"))
    assert report["auto_mapped"] == {"added": 1, "citations": 1}


def test_a_term_set_stored_without_the_field_is_unchanged_on_reimport(db):
    import_records(read_file(FINAL))
    headings, *other_terms = json.loads(TermSet.objects.get().data)
    TermSet.objects.update(data=json.dumps([[each[:5] for each in headings], *other_terms]))

    import_records(read_file(FINAL))

    assert TermSet.objects.count() == 1
