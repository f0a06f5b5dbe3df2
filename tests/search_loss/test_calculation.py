"""Expected values are counted directly from generated records, without the index."""

import random
from collections import Counter

import pytest
from statsmodels.stats.proportion import proportion_confint

from metrics.search_loss.calculation import titles
from metrics.search_loss.calculation.first_line import Side, compute_first_line_loss
from metrics.search_loss.calculation.overlap import compute_overlap
from metrics.search_loss.calculation.types import Overlap, OverlapResult
from metrics.search_loss.presentation import build_presentation
from metrics.search_loss.presets import PRESETS
from mtifl_eval.citations.consistency import ignore_progress
from mtifl_eval.citations.formats.notation import parse_heading
from mtifl_eval.citations.formats.records import Record, Terms
from mtifl_eval.mesh.vocabulary import Descriptor, Vocabulary
from mtifl_eval.search.index.memory import index_records
from mtifl_eval.search.syntax.strategy import parse_strategy
from tests.search import vocabulary

VOCABULARY = Vocabulary(
    [*vocabulary.VOCABULARY, Descriptor("D002986", "Clinical Trials as Topic", ("E05.318",))]
)
METHODS = ["Manual", "Automated", ""]
HEADINGS = ["Neoplasms", "Lung Neoplasms", "Asthma", "Animals", "Humans"]
WORDS = ["lung", "neoplasms", "Tumors", "asthma", "in", "humans"]


def make_record(pmid, *headings, **fields):
    return Record(pmid=pmid, terms=Terms(tuple(map(parse_heading, headings))), **fields)


def generate_records(seed):
    texts, terms = random.Random(0), random.Random(seed)
    return [
        make_record(
            pmid,
            *terms.sample(HEADINGS, terms.randint(0, 3)),
            title=" ".join(texts.choices(WORDS, k=3)),
            method=texts.choice(METHODS),
        )
        for pmid in range(1, 301)
    ]


RECORDS, FIRST_LINES = generate_records(1), generate_records(2)


def find_indexed(records, *names):
    return {it.pmid for it in records if {h.name for h in it.terms.headings} & set(names)}


def find_titled(*phrases):
    return {it.pmid for it in RECORDS if any(each in it.title for each in phrases)}


def parse_trees(text):
    return parse_strategy(text, VOCABULARY).trees


def compute_loss(text, first_lines, finals):
    sides = [
        Side(index_records(it, VOCABULARY), lambda _, it=it: {r.pmid: r.terms for r in it})
        for it in (first_lines, finals)
    ]
    strategy = parse_strategy(text, VOCABULARY)
    return compute_first_line_loss(strategy, *sides, VOCABULARY, ignore_progress)


def test_the_overlap_is_split_by_method_and_leaves_out_unindexed_citations():
    search = index_records([*RECORDS, Record(pmid=999, title="Tumors")], VOCABULARY)
    result, sets = compute_overlap(search, parse_trees("exp Neoplasms/"), parse_trees("tumors[ti]"))

    mesh, text = find_indexed(RECORDS, "Neoplasms", "Lung Neoplasms"), find_titled("Tumors")
    parts = {"both": mesh & text, "reference_only": text - mesh, "query_only": mesh - text}
    for method in METHODS:
        pmids = {record.pmid for record in RECORDS if record.method == method}
        assert result.by_method[method] == tuple(len(part & pmids) for part in parts.values())
        assert set(sets[f"reference_only:{method}"]) == (text - mesh) & pmids
    assert {name: set(sets[name]) for name in parts} == parts
    assert (result.unindexed_count, sets["unindexed"]) == (1, [999])


def test_a_loss_is_attributed_to_the_lines_and_headings_that_cause_it():
    text = "exp Neoplasms/\nasthma.ti.\n1 or 2\nAsthma/\nexp Animals/ not Humans/\n3 not 5"
    result, sets = compute_loss(text, FIRST_LINES, RECORDS)

    def evaluate_lines(records):
        topic = find_indexed(records, "Neoplasms", "Lung Neoplasms") | find_titled("asthma")
        return topic, find_indexed(records, "Animals") - find_indexed(records, "Humans")

    (first_topic, first_animals), (topic, animals) = map(evaluate_lines, (FIRST_LINES, RECORDS))
    found, expected = first_topic - first_animals, topic - animals
    lost = expected - found
    by_topic, by_filter = lost - first_topic, lost & first_animals
    assert result.overlap == (len(found & expected), len(lost), len(found - expected))
    assert [it.lost_count for it in result.lines] == [len(by_topic), 0, 0, 0, len(by_filter), 0]
    assert (result.lines[2].final_count, result.lines[2].first_line_count) == (
        len(topic),
        len(first_topic),
    )
    assert {(it.cause, it.name): set(sets[f"{it.cause}:{it.name}"]) for it in result.terms} == {
        ("missing", "Neoplasms"): by_topic & find_indexed(RECORDS, "Neoplasms"),
        ("missing", "Lung Neoplasms"): by_topic & find_indexed(RECORDS, "Lung Neoplasms"),
        ("missing", "Humans"): by_filter & find_indexed(RECORDS, "Humans"),
        ("excluded", "Animals"): by_filter - find_indexed(RECORDS, "Animals", "Humans"),
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("*Asthma/", [("Asthma", "incomplete")]),
        ("Asthma/dt", [("Asthma", "incomplete")]),
        ("dt.fs.", [("/drug therapy", "missing")]),
        ("lung.hw.", [("Lung Neoplasms", "missing")]),
        ("exp Neoplasms/ or Asthma/", []),
    ],
)
def test_each_kind_of_term_is_named_as_a_cause(text, expected):
    final = make_record(1, "Asthma/*drug therapy", "Lung Neoplasms")
    result, _ = compute_loss(text, [make_record(1, "Asthma")], [final])

    assert [(term.name, term.cause) for term in result.terms] == expected


def test_references_that_double_on_every_line_are_followed_once():
    lines = ["Asthma/", "Asthma/", *(f"{n} or {n + 1}" for n in range(1, 60))]
    result, _ = compute_loss("\n".join(lines), [make_record(1)], [make_record(1, "Asthma")])

    assert [(term.line_numbers, term.lost_count) for term in result.terms] == [([1, 2], 1)]


def test_the_title_ranking_equals_a_direct_count_and_the_queries_for_one_heading():
    citations = [(it.pmid, it.title, it.method, it.terms) for it in RECORDS]
    result, sets = titles.rank_title_headings(citations, VOCABULARY)

    search, headings = index_records(RECORDS, VOCABULARY), {it.name: it for it in result.headings}
    cases = {
        "Neoplasms": (find_titled("neoplasms", "Tumors"), ["Lung Neoplasms"]),
        "Lung Neoplasms": (find_titled("lung neoplasms"), []),
        "Asthma": (find_titled("asthma"), []),
        "Humans": (find_titled("humans"), []),
    }
    assert headings.keys() == cases.keys()
    for name, (named, narrower) in cases.items():
        descriptor = VOCABULARY.find_by_name(name)
        missed = named - find_indexed(RECORDS, name, *narrower)
        counts = [Counter(RECORDS[pmid - 1].method for pmid in it) for it in (missed, named)]
        assert headings[name].by_method == {m: (counts[0][m], counts[1][m]) for m in counts[1]}
        assert set(sets[f"heading:{descriptor.id}"]) == missed

        query = parse_trees(titles.build_heading_query(descriptor))
        reference = parse_trees(titles.build_title_query(VOCABULARY, descriptor))
        assert set(compute_overlap(search, query, reference)[1]["reference_only"]) == missed


def test_an_inverted_name_is_also_matched_in_natural_order():
    descriptor = Descriptor("D003924", "Diabetes Mellitus, Type 2")

    assert titles.list_title_phrases(Vocabulary([descriptor]), descriptor) == [
        "diabetes mellitus type 2",
        "type 2 diabetes mellitus",
    ]


@pytest.mark.parametrize("key", PRESETS)
def test_each_preset_loses_only_the_human_trial_that_is_indexed_as_an_animal_study(key):
    fields = {"title": "A randomised controlled trial in women", "abstract": "Placebo was given."}
    records = [
        make_record(
            1, "Animals", "Humans", publication_types=("Randomized Controlled Trial",), **fields
        ),
        make_record(2, "Animals", **fields),
        make_record(3, "Animals", title="Mice"),
    ]
    trees = map(parse_trees, (PRESETS[key].query, PRESETS[key].reference))
    _, sets = compute_overlap(index_records(records, VOCABULARY), *trees)

    assert (sets["both"], sets["reference_only"], sets["query_only"]) == ([1], [2], [])


def test_the_report_gives_relative_recall_with_wilson_intervals():
    result = OverlapResult({"Automated": Overlap(60, 40, 7), "Manual": Overlap(180, 20, 9)})
    report = build_presentation(result, lambda **query: "")

    _, manual, automated, total = report.tables[0].values()
    assert [manual[:5], total[:5]] == [["Manual", 180, 20, 9, 0.9], ["All", 240, 60, 16, 0.8]]
    assert automated[5:] == pytest.approx(proportion_confint(60, 100, method="wilson"))
    assert "finds 80.0% (75.1–84.1) of the 300 citations" in report.sentences[0]
    assert "4.00 (2.49–6.45) times as often" in report.sentences[1]  # as statsmodels gives


def test_a_ratio_that_is_not_significant_is_still_reported():
    result = OverlapResult({"Automated": Overlap(7, 5, 0), "Manual": Overlap(80, 40, 0)})

    sentence = build_presentation(result, lambda **query: "").sentences[1]

    assert ": 1.25 (" in sentence  # (5 / 12) / (40 / 120)
    assert sentence.endswith("times as often, a difference that could be chance.")
