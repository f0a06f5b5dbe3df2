"""The sentences, tables and chart of each kind of result."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from django.utils.text import Truncator

from metrics.search_loss.calculation.types import (
    CAUSE_LABELS,
    FirstLineResult,
    LossResult,
    Overlap,
    OverlapResult,
    TermLoss,
    TitleHeading,
    TitleResult,
    add_overlaps,
    build_set_key,
)
from metrics.stats.intervals import estimate_proportion
from metrics.stats.risk import estimate_risk_ratio
from mtifl_eval.citations.queries import sort_methods
from mtifl_eval.core.text import format_count
from mtifl_eval.reporting.chart_specs import build_interval_spec
from mtifl_eval.reporting.charts import Chart
from mtifl_eval.reporting.numbers import Format, format_percent, format_value
from mtifl_eval.reporting.tables import Cell, Column, Table

MAX_ROWS = 25
MAX_LINE_LENGTH = 200
# A heading that is indexed for fewer of the titles that name it is usually a common word there.
MIN_INDEXED_SHARE = 0.5

UrlBuilder = Callable[..., str]  # takes `set`, a key of CitationSets, and optionally `use`


@dataclass
class Presentation:
    sentences: list[str]
    tables: list[Table] = field(default_factory=list)
    screenings: list[Cell] = field(default_factory=list)  # the label and URL of each set
    chart: Chart | None = None


def build_presentation(result: LossResult, build_url: UrlBuilder) -> Presentation:
    if isinstance(result, OverlapResult):
        return _present_overlap_result(result, build_url)
    if isinstance(result, FirstLineResult):
        return _present_first_line_result(result, build_url)
    return _present_title_result(result, build_url)


def _format_method(method: str) -> str:
    return method or "Method unknown"


def _format_share(count: int, total: int) -> str:
    return format_percent(estimate_proportion(count, total))


def _build_share_column(label: str) -> Column:
    return Column(label, Format.PERCENT, has_interval=True)


def _build_count_cell(count: int, build_url: UrlBuilder, *key: Any) -> Cell:
    return Cell(count, build_url(set=build_set_key(*key)) if count else "")


def _build_overlap_cells(overlap: Overlap, build_url: UrlBuilder, method: str | None) -> list[Cell]:
    counts = overlap._asdict().items()
    return [_build_count_cell(count, build_url, name, method) for name, count in counts]


def _list_screenings(labels: Iterable[str], overlap: Overlap, build_url: UrlBuilder) -> list[Cell]:
    return [
        Cell(f"{label} ({count:,})", build_url(set=name, use="screening"))
        for label, (name, count) in zip(labels, overlap._asdict().items(), strict=True)
        if count
    ]


def _present_overlap_result(result: OverlapResult, build_url: UrlBuilder) -> Presentation:
    total = add_overlaps(result.by_method.values())
    labels = "Found by both", "List only" if result.is_pmid_list else "Text only", "MeSH only"
    reference = "listed" if result.is_pmid_list else "text query’s"
    groups: dict[str | None, Overlap] = {
        method: result.by_method[method] for method in sort_methods(result.by_method)
    }
    rows = [
        [
            Cell("All", bold=True) if method is None else _format_method(method),
            *_build_overlap_cells(overlap, build_url, method),
            estimate_proportion(overlap.both, overlap.reference_count),
        ]
        for method, overlap in (groups | {None: total} if len(groups) > 1 else groups).items()
    ]
    counts = [Column(label, Format.COUNT) for label in labels]
    table = Table(
        "methods",
        "By indexing method",
        ["Method", *counts, _build_share_column("Relative recall")],
        rows,
        note=f"Relative recall is the share of the {reference} citations that the MeSH query "
        "finds. A citation that it loses may be irrelevant, which a screening can tell. "
        "Methods also differ in years and journals.",
        empty="Neither finds an indexed citation.",
    )
    sentences = list(_iter_overlap_sentences(result, total))
    screenings = _list_screenings(labels, total, build_url)
    return Presentation(sentences, [table], screenings, _build_recall_chart(result))


def _build_recall_chart(result: OverlapResult) -> Chart | None:
    rows = [
        (_format_method(method), estimate_proportion(overlap.both, overlap.reference_count))
        for method in sort_methods(result.by_method)
        if (overlap := result.by_method[method]).reference_count
    ]
    if len(rows) < 2:
        return None
    x = {"title": "Relative recall", "scale": {"zero": False}, "axis": {"format": "%"}}
    spec = build_interval_spec(rows, x, point_size=80, y_axis={})
    alt = "A point and a 95% interval for each indexing method"
    return Chart("recall", "Relative recall by indexing method", spec, alt)


def _iter_overlap_sentences(result: OverlapResult, total: Overlap) -> Iterator[str]:
    reference = "on the list" if result.is_pmid_list else "that the text query finds"
    if not total.reference_count:
        yield f"There is no indexed citation {reference}, so there is no recall to measure."
        return
    yield (
        f"The MeSH query finds {_format_share(total.both, total.reference_count)} of the "
        f"{format_count(total.reference_count, 'citation')} {reference}, and loses "
        f"{total.reference_only:,}."
    )
    pair = [result.by_method.get(method, Overlap(0, 0, 0)) for method in ("Automated", "Manual")]
    automated, manual = ((it.reference_only, it.reference_count) for it in pair)
    estimate = estimate_risk_ratio(automated, manual)
    ratio, _, low, high = estimate
    if low is None:
        return
    sentence = (
        f"It loses {automated[0]:,} of {automated[1]:,} Automated citations "
        f"({format_percent(automated[0] / automated[1])}) and {manual[0]:,} of {manual[1]:,} "
        f"Manual ones ({format_percent(manual[0] / manual[1])})"
    )
    if ratio is not None:
        sentence += f": {format_value(estimate, Format.DECIMAL)} times as often"
    includes_equality = low <= 1 and (high is None or high >= 1)
    yield f"{sentence}, a difference that could be chance." if includes_equality else f"{sentence}."


def _present_first_line_result(result: FirstLineResult, build_url: UrlBuilder) -> Presentation:
    overlap, labels = result.overlap, ("Found under both", "Lost", "Suggested terms only")
    counts = [Column(label, Format.COUNT) for label in labels]
    shares = [
        estimate_proportion(overlap.both, total)
        for total in (overlap.reference_count, overlap.query_count)
    ]
    totals = Table(
        "totals",
        "The whole strategy",
        [*counts, _build_share_column("Recall"), _build_share_column("Precision")],
        [[*_build_overlap_cells(overlap, build_url, None), *shares]],
        note=f"Of {format_count(result.pair_count, 'citation')} with both term sets. Lost "
        "citations are found only under the reference terms.",
    )
    tables: list[Table] = [totals, _build_terms_table(result.terms, build_url)]
    if len(result.lines) > 1:
        tables.append(_build_lines_table(result, build_url))
    sentences = list(_iter_first_line_sentences(result))
    return Presentation(sentences, tables, _list_screenings(labels, overlap, build_url))


def _iter_first_line_sentences(result: FirstLineResult) -> Iterator[str]:
    overlap = result.overlap
    if overlap.reference_count:
        yield (
            "Under the suggested terms, the strategy finds "
            f"{_format_share(overlap.both, overlap.reference_count)} of the "
            f"{format_count(overlap.reference_count, 'citation')} that it finds under the "
            f"reference terms, and loses {overlap.reference_only:,}."
        )
    else:
        yield "The strategy finds nothing under the reference terms, so recall is undefined."
    if overlap.query_count:
        yield f"Its precision is {_format_share(overlap.both, overlap.query_count)}."
    if result.terms:
        term = result.terms[0]
        yield (
            f"The commonest cause, in {format_count(term.lost_count, 'lost citation')}, is "
            f"{term.name}: {CAUSE_LABELS[term.cause][0].lower()}{CAUSE_LABELS[term.cause][1:]}."
        )


def _build_terms_table(terms: list[TermLoss], build_url: UrlBuilder) -> Table:
    def build_row(term: TermLoss) -> list[Any]:
        count = _build_count_cell(term.lost_count, build_url, term.cause, term.name)
        return [term.name, CAUSE_LABELS[term.cause], ", ".join(map(str, term.line_numbers)), count]

    return Table(
        "terms",
        "Terms that cause the loss",
        ["Term", "Cause", "Lines", Column("Lost citations", Format.COUNT)],
        list(map(build_row, terms[:MAX_ROWS])),
        note="A citation can have several causes." * bool(terms),
        total=len(terms),
        empty="No citation is lost.",
        all_rows=lambda: map(build_row, terms),
    )


def _build_lines_table(result: FirstLineResult, build_url: UrlBuilder) -> Table:
    rows = [
        [
            line.number,
            Cell(line.text, text=Truncator(line.text).chars(MAX_LINE_LENGTH)),
            line.final_count,
            line.first_line_count,
            _build_count_cell(line.lost_count, build_url, "line", line.number),
        ]
        for line in result.lines
    ]
    counts = [Column(label, Format.COUNT) for label in ("Reference", "Suggested", "Losses caused")]
    return Table(
        "lines",
        "By line",
        ["Line", "Search", *counts],
        rows,
        note="A line causes a loss if one of its own terms makes the whole strategy miss the "
        "citation. A line that only combines others causes none.",
    )


def _present_title_result(result: TitleResult, build_url: UrlBuilder) -> Presentation:
    usual: list[TitleHeading] = []
    rare: list[TitleHeading] = []
    for heading in result.headings:
        if heading.missed_count:
            is_usual = 1 - heading.missed_count / heading.named_count >= MIN_INDEXED_SHARE
            (usual if is_usual else rare).append(heading)
    citations = format_count(sum(result.citation_counts.values()), "citation")
    sentence = (
        f"In {citations}, no heading that is usually indexed when a title names it is missing."
    )
    if usual:
        sentence = (
            f"Of the headings that are usually indexed when a title names them, {usual[0].name} is "
            f"missing most often: from {usual[0].missed_count:,} of the "
            f"{usual[0].named_count:,} citations that name it, among {citations}."
        )
    methods = sort_methods(result.citation_counts)
    tables = [
        _build_title_table(
            *("headings", "Usually indexed when named", usual, methods, build_url),
            note="At least half of the titles that name each have it or a narrower heading.",
        ),
        _build_title_table(
            *("rarely-indexed", "Seldom indexed when named", rare, methods, build_url),
            note="Titles often use these words in another sense, or as part of another name.",
        ),
    ]
    return Presentation([sentence], tables)


def _build_title_table(
    key: str,
    title: str,
    headings: list[TitleHeading],
    methods: list[str],
    build_url: UrlBuilder,
    note: str,
) -> Table:
    def build_row(heading: TitleHeading) -> list[Any]:
        missed = _build_count_cell(heading.missed_count, build_url, "heading", heading.key)
        by_method = (heading.by_method.get(method, (0, 0)) for method in methods)
        shares = [estimate_proportion(*counts) for counts in by_method]
        return [heading.name, heading.named_count, missed, *shares]

    shares = [_build_share_column(f"{_format_method(method)}, not indexed") for method in methods]
    return Table(
        key,
        title,
        ["Heading", Column("Named", Format.COUNT), Column("Not indexed", Format.COUNT), *shares],
        list(map(build_row, headings[:MAX_ROWS])),
        note=f"{note} A percentage is of the method’s citations that name the heading.",
        total=len(headings),
        empty="No such heading is missing.",
        all_rows=lambda: map(build_row, headings),
    )
