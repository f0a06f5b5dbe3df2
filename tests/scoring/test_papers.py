"""Roy's tables, to the printed digits, from invented citations that have her counts."""

import csv
from pathlib import Path

import pytest

from metrics.comparisons.reason_tables import build_reasons_table
from metrics.comparisons.tables import build_counts_table
from metrics.scoring.names import DELETION_REASONS
from metrics.scoring.pairing import score_records
from metrics.scoring.profiles import Article, compute_article_profile
from mtifl_eval.citations.formats.records import Concept, Heading, Terms
from tests.scoring.examples import VOCABULARY, build_records


def read_published_table(name):
    with (Path(__file__).parent / "roy-2012" / f"{name}.csv").open() as file:
        return list(csv.DictReader(file))


def get_download_rows(table):
    """Pages show one decimal place. The download has the paper's two, and more."""
    return {label: values for label, *values in table.values()}


@pytest.mark.parametrize(
    "row", read_published_table("tables3_4_appendix_b"), ids=lambda row: row["printed"]
)
def test_tables_3_and_4_and_appendix_b(row):
    suggested, final, retained = (int(row[name]) for name in ("suggested", "final", "retained"))
    first = range(suggested)
    last = range(suggested - retained, suggested - retained + final)
    sides = (
        build_records(*(";".join(f"T{n}" for n in side if n % 2 == odd) for odd in (0, 1)))
        for side in (first, last)
    )

    level = score_records(*sides).report["levels"]["heading"]

    share = get_download_rows(build_counts_table(level))[row["measure"].capitalize()][1]
    assert 100 * share == pytest.approx(float(row["printed"]), abs=0.005)


# A first line and final terms with one deletion, for each of Table 5's rows.
UNDER = {"1": "Asthma", "2": "Allergic Asthma", "3+": "Birch Asthma"}
DELETIONS = {
    "Not Matched, More Specific": ("{under}", "Lung Diseases"),
    "Not Matched, More General": ("Lung Diseases", "{under}"),
    "Matched, More Specific": ("{under}; Lung Diseases", "Lung Diseases"),
    "Matched, More General": ("Lung Diseases; {under}", "{under}"),
    "Not Matched, Same Category": ("Asthma", "Pneumonia"),
    "Matched, Same Category": ("Asthma; Pneumonia", "Pneumonia"),
    "Out of the Ballpark": ("Ethics", "Asthma"),
    "CheckTags Not Reviewed": ("Humans", "Asthma"),
}


@pytest.mark.parametrize("journal", ["J Appl Microbiol", "ISME J"])
def test_table_5(journal):
    rows = [row for row in read_published_table("table5") if row["journal"] == journal]
    pairs = [
        [side.format(under=UNDER.get(row["level"])) for side in DELETIONS[row["reason"]]]
        for row in rows
        if row["level"] != "Total"
        for _ in range(int(row["count"]))
    ]

    report = score_records(
        *(build_records(*side) for side in zip(*pairs, strict=True)), VOCABULARY
    ).report

    table = get_download_rows(build_reasons_table(report))
    for row in rows:
        label = (
            row["reason"]
            .capitalize()
            .replace("Checktags not reviewed", DELETION_REASONS["check_tag"][0])
        )
        _, *levels, total, share, _, _ = table[label]
        if row["level"] in UNDER:
            assert levels[list(UNDER).index(row["level"])] == int(row["count"])
        else:
            assert total == int(row["count"])
            assert 100 * share == pytest.approx(float(row["printed"]), abs=0.005)


@pytest.fixture(scope="module")
def journals():
    def iter_articles(arm):
        for row in read_published_table("appendix_a"):
            n = int(row["articles"])
            for index in range(n if row["arm"] == arm else 0):
                mesh, im, scr = (
                    len(range(index, int(row[item]), n)) for item in ("mesh", "im", "scr")
                )
                headings = tuple(Heading("", f"T{i}", i < im) for i in range(mesh))
                terms = Terms(headings, substances=(Concept("", "S"),) * scr)
                yield Article(row["journal"], row["issue"], terms)

    return {
        item["journal"]: item
        for item in compute_article_profile(iter_articles("Human"), iter_articles("MTIFL"))[
            "journals"
        ]
    }


def test_table_1_from_appendix_a(journals):
    for row in read_published_table("table1"):
        group = journals[row["journal"]]["groups"][row["arm"] == "MTIFL"]
        average = group["per_issue"][row["measure"].replace("scr", "substances")]
        assert round(average, 2) == float(row["printed"])


def test_table_2_from_appendix_a(journals):
    for row in read_published_table("table2"):
        test = journals[row["journal"]]["per_issue_tests"][row["measure"]]
        actual = round(abs(test["t"]), 4), test["df"], round(test["p"], 4)
        assert actual == (float(row["printed_t"]), 4, float(row["printed_p"]))
        if row["per_article_t"]:
            test = journals[row["journal"]]["per_article_tests"][row["measure"]]
            expected = float(row["per_article_t"]), float(row["per_article_p"])
            assert (test["t"], test["p"]) == pytest.approx(expected, abs=1e-6)


def test_journals_are_ranked_by_their_tests_per_article(journals):
    assert list(journals) == ["Arch Microbiol", "ISME J", "J Appl Microbiol", "Can J Microbiol"]
