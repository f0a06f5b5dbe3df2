"""Scores at each level, the measures of Annif and BioASQ, and systems side by side."""

from collections.abc import Iterator
from typing import Any, Final

from metrics.comparisons import tables
from metrics.comparisons.tables import (
    SCORE_KEYS,
    LinkBuilder,
    get_interval,
    list_score_columns,
    list_scores,
)
from metrics.scoring.names import HUMAN_CONSISTENCY, LEVELS, MEASURE_LABELS, RANK_MEASURES
from metrics.scoring.report_types import (
    CutOffPoint,
    RankingSummary,
    Report,
    SystemsReport,
    SystemTest,
    get_level,
)
from mtifl_eval.core.text import format_count
from mtifl_eval.reporting.numbers import Format, Interval
from mtifl_eval.reporting.tables import Cell, Column, Table

NOT_PROVIDED = Cell(None, text="not provided")
EXACT_LEVELS = {level: label for level, label in LEVELS.items() if level != "ancestor"}
SIDE_BY_SIDE_MEASURES: Final = (*SCORE_KEYS, "f3")
OVER_HEADINGS = {
    "bioasq": "Over suggested or reference headings (BioASQ MaP, MaR, MaF)",
    "seen": "Over headings on either side (scikit-learn macro)",
    "vocabulary": "Over the whole vocabulary (Annif subj avg)",
    "weighted": "Weighted by reference frequency (Annif weighted subj avg)",
}


def format_cut_off(score: float) -> str:
    """Return a system's own score unrounded, so that it can be given as a threshold."""
    return f"{score:,.9g}"


def build_levels_table(summary: Report, link: LinkBuilder = tables.skip_link) -> Table:
    def build_row(name: str) -> list[Any]:
        if not (level := get_level(summary["levels"], name)):
            return [*[""] * 7, NOT_PROVIDED, ""]
        return [
            *tables.list_counts(level)[:3],
            tables.build_count_cell(level["removed"], link, trait=f"{name}_removed"),
            tables.build_count_cell(level["added"], link, trait=f"{name}_added"),
            *list_scores(level),
            level["f3"],
        ]

    absent = [
        label for name, label in EXACT_LEVELS.items() if not get_level(summary["levels"], name)
    ]
    rows = [[label, *build_row(name)] for name, label in EXACT_LEVELS.items()]
    return Table(
        "levels",
        "Scores at each level",
        [
            "Level",
            *tables.list_count_columns("removed", "added"),
            *list_score_columns(),
            Column("F3", Format.PERCENT, is_download_only=True),
        ],
        [row for row in rows if row[0] not in absent],
        note=f"Not provided by one side or both: {'; '.join(absent)}." if absent else "",
        all_rows=lambda: rows,
    )


def build_intervals_table(summary: Report) -> Table:
    def iter_rows() -> Iterator[list]:
        levels = [(label, get_level(summary["levels"], name)) for name, label in LEVELS.items()]
        for label, level in levels:
            if level:
                yield [label, *(get_interval(level, key) for key in MEASURE_LABELS)]
        for label, level in levels:
            if level:
                means = list_scores(level["over_citations"], SCORE_KEYS)
                yield [f"{label}, mean over citations", *means, "", ""]

    columns = [Column(it, Format.PERCENT, has_interval=True) for it in MEASURE_LABELS.values()]
    return Table(
        "intervals",
        "Every measure with its interval",
        ["Level", *columns],
        list(iter_rows()),
        note="F2 weighs recall four times as much as precision, and F3 nine times.",
    )


def build_consistency_table(summary: Report) -> Table:
    return Table(
        "consistency",
        "Consistency, beside that of two people",
        [
            "Level",
            Column("Suggested and reference", Format.PERCENT, has_interval=True),
            Column("Two people", Format.PERCENT),
        ],
        [
            [label, get_interval(level, "hooper"), HUMAN_CONSISTENCY.get(name)]
            for name, label in EXACT_LEVELS.items()
            if (level := get_level(summary["levels"], name))
        ],
        note="Hooper's measure: the mean share of a citation's terms that both sides have. The two "
        "people indexed independently (Funk and Reid 1983); a reviser would agree more.",
    )


def build_variant_tables(summary: Report) -> list[Table]:
    heading, ancestor = summary["levels"]["heading"], summary["levels"]["ancestor"]
    ranking = summary["ranking"]
    means: dict[str, Any] = {
        "Pooled (micro; BioASQ MiP, MiR, MiF)": heading,
        "Over citations (Annif doc avg; BioASQ EBP, EBR, EBF)": heading["over_citations"],
        **{label: summary["over_headings"][name] for name, label in OVER_HEADINGS.items()},
    }
    near_misses: dict[str, Any] = {
        "Pooled": ancestor,
        "Over citations": ancestor and ancestor["over_citations"],
    }
    return [
        Table(
            "means",
            "Means over citations and over headings",
            ["Variant", *list_score_columns()],
            [[label, *list_scores(scores)] for label, scores in means.items() if scores],
            note="In a mean, 0/0 counts as 0. Citations are the sample, so a mean over headings "
            "has no interval.",
        ),
        Table(
            "ancestors",
            "With credit for near misses",
            ["Variant", *list_score_columns()],
            [[label, *list_scores(scores)] for label, scores in near_misses.items() if scores],
            note="Each side gains every heading above its own in the tree, except check tags.",
            empty="This needs a MeSH vocabulary.",
        ),
        Table(
            "ranking",
            "Ranking by score",
            ["Measure", Column("Mean over citations", Format.PERCENT, has_interval=True)],
            [
                [label, get_interval(ranking, key)]
                for key, label in RANK_MEASURES.items()
                if ranking
            ],
            note="As in Annif, a list shorter than k is divided by its own length.",
            empty="The suggested terms have no scores, so there is no ranking and no cut-off.",
        ),
    ]


def build_curve_table(ranking: RankingSummary) -> Table:
    def build_row(point: CutOffPoint) -> list[Cell]:
        is_best, score = point == ranking["best_cut_off"], point["cut_off"]
        values = point["suggested"], *list_scores(point, ())
        return [
            Cell(score, bold=is_best, text=format_cut_off(score)),
            *(Cell(value, bold=is_best) for value in values),
        ]

    columns = [Column("Threshold", Format.DECIMAL), Column("Suggested", Format.COUNT)]
    return Table(
        "cut-offs",
        "Precision and recall at each cut-off",
        [*columns, *list_score_columns(())],
        list(map(build_row, ranking["curve"])),
    )


def build_systems_table(result: SystemsReport, level: str = "") -> Table:
    """Return the scores at `level`, or at all levels if it is empty. The download has all.

    The best value of each measure and level is bold, as in Table 2 of Névéol et al. (2007).
    """

    def iter_rows(level_name: str) -> Iterator[list[Any]]:
        levels = {it["name"]: get_level(it["levels"], level_name) for it in result["systems"]}
        if not (provided := list(filter(None, levels.values()))):
            return
        best = {key: max(each[key] or 0 for each in provided) for key in SIDE_BY_SIDE_MEASURES}
        for name, scores in levels.items():
            cells: list[Any] = ["", "", NOT_PROVIDED, "", ""]
            if scores:
                values = *list_scores(scores), scores["f3"]
                is_best = [scores.get(key) == best[key] > 0 for key in SIDE_BY_SIDE_MEASURES]
                cells = [
                    Cell(value, bold=len(provided) > 1 and is_bold)
                    for is_bold, value in zip(is_best, values, strict=True)
                ]
                cells.append(scores["hooper"])
            yield [EXACT_LEVELS[level_name], name, *cells]

    all_rows = [row for name in EXACT_LEVELS for row in iter_rows(name)]
    return Table(
        "systems",
        f"Scores: {EXACT_LEVELS[level]}" if level else "Scores side by side",
        [
            Column("Level", is_download_only=bool(level)),
            "System",
            *list_score_columns(),
            Column("F3", Format.PERCENT),
            Column("Consistency", Format.PERCENT),
        ],
        list(iter_rows(level)) if level else all_rows,
        note=f"On the {format_count(result['citations'], 'citation')} that all the systems share. "
        "F3 favours recall. Consistency is Hooper's measure.",
        all_rows=lambda: all_rows,
    )


def build_tests_table(result: SystemsReport, level: str = "heading") -> Table:
    """Return the paired tests at `level`. The download has every level."""

    def build_row(test: SystemTest) -> list[object]:
        systems, measure = (test["first"], test["second"]), MEASURE_LABELS[test["measure"]]
        difference = Interval(test["difference"], test["low"], test["high"])
        return [
            LEVELS[test["level"]],
            *systems,
            measure,
            difference,
            test["t"],
            test["df"],
            test["p"],
        ]

    shown = [test for test in result["tests"] if test["level"] == level and test["measure"] != "f2"]
    return Table(
        "paired-tests",
        f"Paired tests: {LEVELS[level]}",
        [
            Column("Level", is_download_only=True),
            "System A",
            "System B",
            "Measure",
            Column("A − B, in points", Format.POINTS, has_interval=True),
            Column("t", Format.DECIMAL, is_download_only=True),
            Column("df", Format.COUNT, is_download_only=True),
            Column("p", Format.P_VALUE),
        ],
        list(map(build_row, shown)),
        note="The p-values are two-sided, and are not adjusted for the number of tests.",
        empty="Fewer than two systems provide this level.",
        all_rows=lambda: map(build_row, result["tests"]),
    )
