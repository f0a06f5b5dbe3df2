from datetime import date

from metrics.comparisons import charts
from metrics.scoring.pairing import score_records
from metrics.stats.intervals import Estimate
from mtifl_eval.citations.formats.records import Heading, Record, Terms
from tests.scoring.examples import VOCABULARY, build_records, generate_records


def test_chart_counts_use_thousands_separators():
    report = score_records(build_records("A; B; C"), build_records("A")).report
    level = report["levels"]["heading"] | {"suggested": 23_520}

    svg = charts.build_counts_chart(level).render_svg()

    assert ">23,520<" in svg and "e+4" not in svg


def test_each_chart_labels_its_data():
    first, final = generate_records(range(9), 1, first_line=True), generate_records(range(9), 2)
    report = score_records(first, final, VOCABULARY).report
    months = [(date(2024, month, 1), Estimate(0.5)) for month in (1, 2, 3)]

    assert "Out of the ballpark" in charts.build_reasons_chart(report["deleted"]).render_svg()
    assert "Too broad" in charts.build_removal_groups_chart(report).render_svg()
    assert "Subheadings" in charts.build_levels_chart(report).render_svg()
    assert "Recall" in charts.build_curve_chart(report["ranking"]).render_svg()
    assert "Feb 2024" in charts.build_trend_chart(months).render_svg()


def test_a_large_cut_off_has_no_exponent():
    first = {1: Record(pmid=1, terms=Terms((Heading("", "A", score=1_686_948),)))}

    ranking = score_records(first, build_records("A")).report["ranking"]

    assert "is 1,680,000," in charts.build_curve_chart(ranking).alt
