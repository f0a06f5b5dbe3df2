"""The summary of records, without a database."""

from datetime import date

import numpy as np
import pytest
from scipy import stats

from metrics.summaries.indexing import grouping, sentences, tables
from metrics.summaries.indexing.records import summarize_records
from mtifl_eval.citations.formats.records import Heading, Record, Terms
from tests.scoring.examples import parse_terms
from tests.support.errors import expect_user_error


def build_records(*specifications):
    """Each of `specifications` is (count, method, terms, other fields)."""
    rows = [row for count, *row in specifications for _ in range(count)]
    return [
        Record(pmid=pmid, method=method, terms=parse_terms(terms), **fields)
        for pmid, (method, terms, fields) in enumerate(rows, 1)
    ]


def find_row(summary, label):
    return next(row for row in summary.rows if row.label == label)


def test_rows_count_terms_publication_types_and_violations():
    review = {"publication_types": ("Review",), "year": 2020}
    summary = summarize_records(
        build_records(
            (1, "Automated", "*Asthma; Aged", {}),
            (3, "Manual", "Asthma/*genetics/therapy; Humans; Female", review),
            (1, "Manual", "Gout; Humans; Male; Aged; Adult; Cats; Animals", {"year": 2001}),
            (1, "Manual", "", {}),
        ),
        headings=["gout"],
    )

    assert [(each.name, each.citations, each.years) for each in summary.groups] == [
        ("Manual", 4, (2001, 2020, 2020)),
        ("Automated", 1, None),
    ]
    assert summary.not_indexed == 1
    headings = find_row(summary, "Headings")
    assert (headings.values["Manual"].value, headings.values["Manual"].quartiles) == (4, (3, 3, 4))
    assert [point[:3] for point in headings.trends["Manual"]] == [(2001, 1, 7), (2020, 3, 3)]
    expected = {
        "Major topics": [0.75, 1],
        "Subheadings": [1.5, 0],
        "Gout": [0.25, 0],
        "Aged": [0.25, 1],
        "Review": [0.75, 0],
        "Age group without Humans": [0, 1],
        "No major topic": [0.25, 0],
    }
    assert {
        label: [each.value for each in find_row(summary, label).values.values()]
        for label in expected
    } == expected


def test_overall_difference_matches_statsmodels_and_is_stated_in_words():
    from statsmodels.stats.proportion import confint_proportions_2indep

    summary = summarize_records(
        build_records(
            (51, "Manual", "*Gout; Female", {}),
            (49, "Manual", "*Gout", {}),
            (62, "Automated", "*Gout; Female", {}),
            (138, "Automated", "*Gout", {}),
        )
    )

    contrast = find_row(summary, "Female").contrasts["Automated"]
    expected = confint_proportions_2indep(62, 200, 51, 100, method="newcomb")
    assert (contrast.overall.low, contrast.overall.high) == pytest.approx(expected)
    assert contrast.shared is None
    assert [each.statement for each in sentences.list_findings(summary, *summary.comparisons)] == [
        "Automated citations have a median of 1 heading, against 2 for Manual.",
        "The check tag Female is on 31.0% of Automated citations, against 51.0% of Manual.",
        "No other difference is larger than chance would give.",
    ]
    low, high = (f"{100 * bound:.1f}".replace("-", "−") for bound in expected)
    assert sentences.list_findings(summary, *summary.comparisons)[1].evidence == (
        f"That is −20.0 percentage points (95% interval {low} to {high})."
    )
    assert "no year in common" in sentences.describe_overlap(summary, *summary.comparisons)


@pytest.mark.parametrize("by_journal", [True, False])
def test_a_difference_that_strata_explain_vanishes_within_them(by_journal):
    def build_fields(method, year):
        return {"journal": "J" if by_journal else method, "year": year}

    summary = summarize_records(
        build_records(
            (80, "Manual", "*Gout; Zinc", build_fields("Manual", 2010)),
            (20, "Manual", "*Gout", build_fields("Manual", 2020)),
            (20, "Automated", "*Gout; Zinc", build_fields("Automated", 2010)),
            (80, "Automated", "*Gout", build_fields("Automated", 2020)),
            (5, "Automated", "*Gout", build_fields("Automated", 2024)),
        )
    )

    [comparison] = summary.comparisons
    assert (comparison.shared.by_journal, comparison.shared.citations) == (by_journal, 100)
    [(row, difference)] = comparison.list_discoveries("overall")
    assert (row.label, difference.value) == ("Zinc", pytest.approx(20 / 105 - 0.8))
    assert row.contrasts["Automated"].shared.value == pytest.approx(0)
    assert comparison.list_discoveries("shared") == []
    assert "could explain it" in sentences.list_findings(summary, comparison)[1].evidence
    assert ("no journal and year" in sentences.describe_overlap(summary, comparison)) != by_journal


def test_simulated_confounding_keeps_coverage_and_false_discoveries_at_their_levels():
    """Method and the use of 300 headings depend on the journal; 20 also depend on the method."""
    generator = np.random.default_rng(15)
    headings = [Heading(f"D9{index:05}", starred=True) for index in range(301)]
    effects = np.where(np.arange(300) < 20, 0.15, 0)
    covered, false_shares, found_counts = [], [], []
    for _ in range(8):
        journals = generator.integers(0, 40, 600)
        is_automated = generator.random(600) < np.linspace(0.03, 0.6, 40)[journals]
        rates = np.outer(np.linspace(0.2, 2, 40), generator.uniform(0.005, 0.08, 300))[journals]
        uses = generator.random((600, 300)) < rates + np.outer(is_automated, effects)
        records = [
            Record(
                pmid=index + 1,
                journal=f"J{journals[index]}",
                year=2020,
                method="Automated" if is_automated[index] else "Manual",
                terms=Terms(tuple(headings[code] for code in [*np.flatnonzero(row), 300])),
            )
            for index, row in enumerate(uses)
        ]
        summary = summarize_records(records, headings=[each.id for each in headings[:100]])
        rows = [row for row in summary.rows if row.kind == "chosen" or row.key == "headings"]
        for row, effect in zip(rows, [effects.sum(), *effects[:100]], strict=True):
            shared = row.contrasts["Automated"].shared
            covered.append(shared.low <= effect <= shared.high)
        found = [row.label for row, _ in summary.comparisons[0].list_discoveries("shared")]
        false_shares.append(np.mean([label >= headings[20].id for label in found]))
        found_counts.append(len(found))

    assert stats.binomtest(sum(covered), len(covered), 0.95, "less").pvalue > 0.01
    assert np.mean(covered) < 0.99
    assert np.mean(false_shares) <= 0.05
    assert np.mean(found_counts) > 10


def test_a_heading_with_and_without_its_id_is_one_heading():
    terms = [Terms((Heading("D006073", "Gout"),)), Terms((Heading("", "GOUT"),))]
    records = [
        Record(pmid=pmid, method=("Manual", "Automated")[pmid % 2], terms=terms[pmid % 2])
        for pmid in range(2, 62)
    ]

    summary = summarize_records(records, headings=["d006073", "gout"])

    assert [row.label for row in summary.rows if row.kind == "chosen"] == ["Gout"]
    assert summary.comparisons[0].headings == []


def test_a_group_whose_file_marks_no_major_topics_is_not_compared_on_them():
    summary = summarize_records(
        build_records((20, "Manual", "*Gout", {}), (20, "Automated", "Gout", {}))
    )

    for label in ("Major topics", "No major topic"):
        row = find_row(summary, label)
        assert (list(row.values), row.contrasts) == (["Manual"], {})
    assert tables.build_json(summary)["by_method"]["Automated"]["mean_major_topics"] is None


def test_the_mtix_split_starts_on_its_date_and_says_that_it_is_inferred():
    records = build_records(
        (3, "Automated", "Gout", {"completed": date(2024, 3, 31)}),
        (2, "Automated", "Gout", {"completed": date(2024, 4, 1)}),
        (1, "Automated", "Gout", {}),
        (1, "Curated", "Gout", {"completed": date(2025, 1, 1)}),
    )

    summary = summarize_records(records, grouping=grouping.group_by_method(date(2024, 4, 1)))

    assert {each.name: each.citations for each in summary.groups} == {
        "Automated before MTIX": 3,
        "Automated by MTIX": 2,
        "Curated": 1,
        "Automated, undated": 1,
    }
    assert "inferred" in summary.notes[0]


def test_periods_include_both_ends_and_leave_out_other_years():
    years = [1990, 2010, 2011, 2012, 2014, 2015, 2030, None]
    records = build_records(*((1, "", "Gout", {"year": year}) for year in years))

    summary = summarize_records(
        records,
        grouping=grouping.group_by_period("-2010; 2012 – 2014, 2015-"),
        reference="2012–2014",
    )

    assert [(each.name, each.citations) for each in summary.groups] == [
        ("2012–2014", 2),
        ("2010 or earlier", 2),
        ("2015 or later", 2),
    ]
    assert summary.ungrouped == 2


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("2020", "too_few_groups"),
        ("2020-2010, 2021", "invalid_period"),
        ("-, 2021", "invalid_period"),
        ("2010-2020, 2020-", "overlapping_periods"),
        (",".join(map(str, range(2000, 2013))), "too_many_groups"),
    ],
)
def test_invalid_periods_are_refused(text, code):
    with expect_user_error(code):
        grouping.group_by_period(text)


@pytest.mark.parametrize(
    ("terms", "options", "code"),
    [
        ("", {}, "no_records"),
        ("Gout", {"reference": "Curated"}, "unknown_reference"),
        ("Gout", {"headings": ["Goot"]}, "unknown_heading"),
    ],
)
def test_unusable_input_is_refused(terms, options, code):
    with expect_user_error(code):
        summarize_records(build_records((1, "Manual", terms, {})), **options)


def test_only_the_largest_twelve_groups_are_shown():
    summary = summarize_records(build_records(*((n, f"M{n}", "Gout", {}) for n in range(1, 15))))

    assert [each.citations for each in summary.groups] == list(range(14, 2, -1))
    assert summary.ungrouped == 3
