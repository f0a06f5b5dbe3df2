"""Stored comparisons with scoring options, breakdowns and a baseline."""

import csv
import io
import json
import random
from datetime import date

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.urls import reverse

from metrics.comparisons import actions, queries, rollup_updater, updating
from metrics.comparisons.drilldown import CitationFilter
from metrics.comparisons.models import Comparison, Rollup
from metrics.scoring.options import ScoringOptions
from metrics.summaries.management.commands import score
from mtifl_eval.citations.actions import import_records
from mtifl_eval.citations.formats.records import Record
from mtifl_eval.citations.selection import Selection
from tests.comparisons.commands import run_command
from tests.comparisons.test_updating import normalize_json
from tests.review.cases import list_assignments, make_grading, save_answers
from tests.scoring.examples import VOCABULARY, build_records, generate_records
from tests.support.errors import expect_user_error

MEDLINE = Selection(source="MEDLINE")
BY = [text for kind in ("publication_type", "Arm", "heading") for text in ("--by", kind)]


def run_json(*arguments):
    """Return the exit status and the report."""
    out, status = io.StringIO(), 0
    try:
        call_command(*map(str, arguments), "--json", stdout=out, stderr=io.StringIO())
    except SystemExit as error:
        status = error.code
    report = normalize_json(json.loads(out.getvalue()))
    report.pop("skipped", None)
    return status, report


def generate_finals(pmids, rng, revised):
    records = generate_records(pmids, rng.random(), revised=revised)
    for record in records.values():
        record.publication_types = tuple(rng.sample(["Review", "Letter"], rng.randint(0, 2)))
        # A later record without a label or publication types does not remove the stored ones.
        if record.pmid % 3:
            record.labels = {"Arm": rng.choice(["a", "A", "b"])}
        record.publication_types += ("Journal Article",) * bool(record.pmid % 5)
        record.publication_types *= bool(record.pmid % 5)
    return records


def format_frequencies():
    rows = (f"{each.name},{3**index % 500},1000\n" for index, each in enumerate(VOCABULARY))
    return "label_id,label_freq,n_docs\n" + "".join(rows)


def compare_source(source, **fields):
    return actions.create_comparison(first_line=Selection(source=source), final=MEDLINE, **fields)


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--top-k", 2, "--missing-as-empty", "--label-frequencies", "frequencies.csv"],
        ["--threshold", 0.4, "--max-drop", 0.9],
    ],
)
def test_compare_equals_score_after_each_import(
    options, release, save_records, tmp_path, monkeypatch
):
    monkeypatch.setattr(score, "read_cached_vocabulary", lambda path: VOCABULARY)
    monkeypatch.setattr(updating, "CHUNK_SIZE", 30)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "frequencies.csv").write_text(format_frequencies())
    rng, sides = random.Random(7), {"New": {}, "Old": {}, "MEDLINE": {}}
    for month in (1, 2):
        for source, side in sides.items():
            pmids, day = rng.sample(range(1, 50), 33), date(2025, month, 1)
            batch = generate_records(pmids, rng.random(), first_line=True, revised=day)
            batch = generate_finals(pmids, rng, day) if source == "MEDLINE" else batch
            side |= batch
            import_records(batch.values(), source=source)
            save_records(source, side)
        arguments = "New", "MEDLINE", "--baseline", "Old", *BY, *options

        assert run_json("compare", *arguments) == run_json("score", *arguments, "--mesh", "-")
    assert Comparison.objects.filter(auto_update=not options).count() == 2


def test_only_score_counts_a_pmid_without_terms_on_either_side(db, save_records):
    first, final = build_records("A; B"), build_records("A") | {9: Record(pmid=9, title="New")}
    import_records(first.values(), source="MTI")
    import_records(final.values())

    _, stored = run_json("compare", "MTI", "MEDLINE")
    _, expected = run_json("score", save_records("a", first), save_records("b", final))

    assert expected["left_out"]["not_indexed"] == 1
    assert stored == expected | {"left_out": expected["left_out"] | {"not_indexed": 0}}


def test_large_comparisons_have_the_same_bands_without_intervals(comparison, monkeypatch):
    expected = comparison.summary["by_frequency"]
    monkeypatch.setattr(rollup_updater, "MAX_BAND_INTERVAL_CITATIONS", 10)
    import_records([Record(pmid=999, title="Not indexed")])

    updating.update_comparison(comparison)

    no_intervals = dict.fromkeys(expected[0]["intervals"])
    assert comparison.summary["by_frequency"] == [
        band | {"citations": None, "intervals": no_intervals} for band in expected
    ]


def test_results_without_breakdowns_get_them_only_on_request(comparison, run_jobs):
    Rollup.objects.exclude(kind="").delete()
    comparison.compared.update(groups="")
    Comparison.objects.update(has_breakdowns=False)
    import_records(generate_records([141], 3, first_line=True).values(), source="MTI")
    run_jobs()
    before = queries.load_report(comparison)

    actions.request_update(comparison=comparison)
    run_jobs()

    after = queries.load_report(comparison, ["publication_type"])
    assert (before["citations"], before["name_kinds"]) == (39, None)
    assert before["coverage"] == after["coverage"] == {"covered": 39, "total": 41, "share": 39 / 41}
    assert [group["citations"] for group in after["by_group"]["publication_type"]] == [39]


def test_invalid_options_are_refused(comparison):
    with expect_user_error("no_scores"):
        actions.create_comparison(
            first_line=MEDLINE, final=Selection(source="MTI"), options=ScoringOptions(threshold=0)
        )
    with expect_user_error("unknown_grouping"):
        run_command("compare", "MTI", "MEDLINE", "--by", "Arm")


def test_the_form_defines_a_comparison_whose_pages_apply_its_options(
    comparison, client, head, run_jobs
):
    client.force_login(head)
    form = {"first-source": "MTI", "final-source": "MEDLINE", "top_k": 1, "missing_as_empty": "on"}
    form |= {"first-snapshot": "latest", "final-snapshot": "latest"}
    upload = SimpleUploadedFile("training.csv", format_frequencies().encode())

    url = client.post(reverse("comparisons:new"), form | {"label_frequencies": upload}).url
    run_jobs()

    assert url != comparison.get_absolute_url()
    assert "skip 3 of 41 citations, which are scored as empty" in client.get(url).text
    assert "Propensity scored" in client.get(f"{url}levels/").text
    citations = client.get(f"{url}citations/").context["citations"]
    suggested = [each.columns["retained"] + each.columns["removed"] for each in citations]
    assert max(sum(bool(term.key) for term in terms) for terms in suggested) == 1
    assert client.get(f"{url}citations/?page=5").context["citations"][0].row.first_line is None
    assert client.get(f"{url}groups/?by=first_line_batch").status_code == 200


def test_groups_and_headings_on_pages(db, client, head, run_jobs):
    finals = build_records("Aged; Pain", "Aged", "Back Pain", "Pain")
    for pmid, value in {1: "a", 2: "A", 3: "a"}.items():
        finals[pmid].labels = {"Arm & site": value}
    import_records(finals.values())
    import_records(build_records("Pain", "Pain", "Pain", "Pain").values(), source="MTI")
    comparison = compare_source("MTI")
    run_jobs()
    client.force_login(head)
    url, query = comparison.get_absolute_url(), {"show": "headings", "q": "PAIN", "sort": "f1"}

    groups = client.get(f"{url}groups/", {"by": "Arm & site"}).context
    page = client.get(f"{url}fixes/", query)
    download = client.get(f"{url}fixes/", query | {"download": "counts-by-heading.csv"})

    assert [(row[0].value, row[1]) for row in groups["table"].rows] == [("a", 2), ("A", 1)]
    assert groups["unlabelled_count"] == 1
    rows = CitationFilter(comparison, Rollup.objects.get(value="a")).select_rows()
    assert sorted(rows.values_list("citation", flat=True)) == [1, 3]
    assert "2 of 3 headings" in page.text
    lines = csv.DictReader(io.StringIO(download.getvalue().decode("utf-8-sig")))
    assert [(line["Heading"], float(line["F1"])) for line in lines] == [
        ("Back Pain", 0),
        ("Pain", pytest.approx(2 * 2 / (4 + 2))),
    ]


def test_graded_scores_use_only_the_citations_with_grades(db, head, senior, client, run_jobs):
    import_records(build_records("A; B", "A", title="A title").values())
    import_records(build_records("A; C; D", "E").values(), source="MTI")
    comparison = compare_source("MTI")
    run_jobs()
    final_ids = list(comparison.compared.values_list("final", flat=True))
    review = make_grading([senior], final_ids, top_k=2, includes_reference=False)
    # Only C is graded: D is past `top_k`, and the second citation is not submitted.
    save_answers(list_assignments(review, senior)[0], "2")
    client.force_login(head)

    scores = queries.load_report(comparison)["graded"]

    assert (scores["citations"], scores["ungraded"]) == (1, 1)
    assert scores["precision"] == pytest.approx((1 + 2 / 3) / 3)
    assert scores["recall"] == pytest.approx((1 + 2 / 3) / (2 + 2 / 3))
    assert "without credit is 40.0%" in client.get(f"{comparison.get_absolute_url()}levels/").text


def test_side_by_side_names_a_heading_that_is_no_longer_suggested(db, client, head, run_jobs):
    import_records(build_records(*["Aged; Pain"] * 6).values())
    import_records(build_records(*["Pain"] * 5).values(), source="New")
    import_records(build_records(*["Aged; Pain"] * 6).values(), source="Old")
    new, old = compare_source("New"), compare_source("Old", auto_update=True)
    table = actions.create_system_comparison([new, old])
    run_jobs()
    client.force_login(head)
    url = table.get_absolute_url()
    assert "Check tags that got better" in client.get(url).text
    with expect_user_error("no_baseline_result"):
        queries.load_report(new, [], old.pk)

    client.post(f"{url}change/", {"action": "baseline", "baseline": old.pk})
    assert not client.get(url).context["is_current"]
    run_jobs()

    page = client.get(url)
    assert page.context["is_current"]
    assert "narrow the reference" in client.get(new.get_absolute_url()).text
    assert "narrow the reference" not in client.get(old.get_absolute_url()).text
    assert "No longer suggested: Aged." in page.text and "Coverage is 83.3%" in page.text
    assert "not every system has them: 1 of Old" in page.text
    assert "It covers 1 citation fewer than the baseline." in page.text
    # With the sixth citation empty, F1 is 2 * 5 / (5 + 12), against 1.
    assert "scored as empty, the difference in F1 is −41.2 points." in page.text
    report = queries.load_report(new, [], old.pk)
    assert report["baseline"]["measures"]["f1"]["difference"] == pytest.approx(2 / 3 - 1)
    assert report["gate"]["failures"] == ["f1", "coverage"]
    import_records(build_records("Pain", start=7).values(), source="Old")
    run_jobs()
    assert not client.get(url).context["is_current"]
