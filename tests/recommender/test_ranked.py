import numpy as np
import pytest
from msgspec.structs import replace
from scipy.sparse import random_array
from sklearn.linear_model import Ridge as ReferenceRidge

from metrics.recommender.arrays import normalize_rows
from metrics.recommender.candidates import generate_candidates
from metrics.recommender.explanations import explain_suggestion
from metrics.recommender.labels import TrainingLabels
from metrics.recommender.linear import PENALTY, Ridge
from metrics.recommender.methods import Method
from metrics.recommender.model import train_recommender
from metrics.recommender.suggesting import SuggestionNote, suggest_terms
from metrics.recommender.text import Tokenizer
from metrics.recommender.text_features import extract_features
from metrics.recommender.training_index import TrainingIndex
from mtifl_eval.citations.formats.notation import format_heading
from mtifl_eval.citations.formats.records import Record, Terms
from tests.recommender.corpus import VOCABULARY, generate_citations, get_heading_names, parse_terms
from tests.support.errors import expect_user_error


def suggest_one(model, method=Method.RANKED, **fields):
    (actual,) = suggest_terms(model, [Record(**{"pmid": 9000} | fields)], method)
    return actual


def test_it_learns_headings_allowed_subheadings_and_stars(model):
    tests = generate_citations(1000, 40)

    for actual in suggest_terms(model, tests):
        expected = {format_heading(each) for each in actual.record.terms.headings}
        allowed = {each.replace("Digoxin/therapeutic use", "Digoxin") for each in expected}
        assert {format_heading(each) for each in actual.terms.headings} == allowed


@pytest.mark.parametrize("method", Method)
def test_a_citations_terms_never_inform_its_suggestions(model, training_records, method):
    records = [*training_records[:4], *generate_citations(1000, 4)]
    unlabelled = [replace(record, terms=None) for record in records]

    actual = list(suggest_terms(model, records, method))

    assert [each.terms for each in actual] == [
        each.terms for each in suggest_terms(model, unlabelled, method)
    ]
    assert "Zebrafish" not in get_heading_names(actual[0].terms)
    assert [each.is_training_citation for each in actual] == [True] * 4 + [False] * 4
    for row, each in enumerate(actual[:4]):
        assert row not in each.word_neighbors | each.gene_neighbors


def test_the_features_of_a_training_citation_do_not_depend_on_its_terms(model, training_records):
    # No other citation here has Zebrafish, so any effect on the features would be a leak.
    training_records = [
        *training_records[1:-1],
        replace(training_records[-1], title="Aspirin for zebrafish"),
    ]

    def compute_features(own_terms):
        labels = TrainingLabels.build(
            [*(each.terms for each in training_records[:-1]), own_terms], VOCABULARY
        )
        texts = extract_features(training_records, model.training_index.phrases, Tokenizer())
        index = TrainingIndex.build(labels, model.training_index.phrases, [texts])
        query = extract_features(training_records[-1:], index.phrases, Tokenizer())
        actual = generate_candidates(index, query, np.array([len(training_records) - 1]))
        return {
            h: row for h, row in zip(actual.headings[0], actual.features[0], strict=True) if h >= 0
        }

    with_own_terms, with_other_terms = (
        compute_features(training_records[-1].terms),
        compute_features(parse_terms("*Zebrafish", "Anemia", "Digoxin")),
    )

    assert with_own_terms.keys() == with_other_terms.keys()
    for heading, features in with_own_terms.items():
        assert features == pytest.approx(with_other_terms[heading], abs=0.03)


def test_leaving_a_row_out_of_the_regression_equals_fitting_without_it():
    inputs, targets, query = (
        random_array(shape, density=0.4, rng=seed, format="csr", dtype=np.float32)
        for seed, shape in enumerate([(30, 12), (30, 4), (1, 12)])
    )
    reference = ReferenceRidge(PENALTY, fit_intercept=False)
    reference.fit(inputs[1:].toarray(), targets[1:].toarray())

    for query_row in (query, inputs[:1]):
        actual = Ridge.fit(inputs, targets).predict(query_row, np.array([0]))
        assert actual == pytest.approx(reference.predict(query_row.toarray()), abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_compressed_regression_is_close_to_one_fitted_without_the_row(seed):
    inputs, targets = (
        random_array(shape, density=0.3, rng=seed + shape[1], format="csr", dtype=np.float32)
        for shape in [(60, 40), (60, 4)]
    )
    inputs, targets = normalize_rows(inputs), targets.sign()
    reference = ReferenceRidge(PENALTY, fit_intercept=False)
    reference.fit(inputs[1:].toarray(), targets[1:].toarray())
    ridge = Ridge.fit(inputs, targets).compress()

    for query in (inputs[:1], inputs[:1] / 2):
        expected = reference.predict(query.toarray())
        assert ridge.predict(query, np.array([0])) == pytest.approx(expected, abs=0.01)
    assert ridge.predict(inputs[:1], np.array([-1])) != pytest.approx(expected * 2, abs=0.03)


def test_pasted_text_is_recognised_as_a_training_citation(model, training_records):
    actual = suggest_one(model, Method.PRC, pmid=0, title=f" {training_records[0].title.upper()}.")

    assert actual.is_training_citation
    assert "Zebrafish" not in get_heading_names(actual.terms)


def test_a_missing_abstract_gives_terms_from_the_title_and_a_note(model):
    actual = suggest_one(model, title="Warfarin for asthma")

    assert {"Warfarin", "Asthma"} <= get_heading_names(actual.terms)
    assert actual.notes == [SuggestionNote.TITLE_ONLY]


@pytest.mark.parametrize(
    ("method", "text", "note"),
    [
        (Method.RANKED, "", SuggestionNote.NO_TEXT),
        (Method.RANKED, "qwerty 日本語 ½ ²", SuggestionNote.UNKNOWN_WORDS),
        (Method.PRC, "of the", SuggestionNote.UNKNOWN_WORDS),
        (Method.GRC, "Asthma was treated", SuggestionNote.NO_GENE),
        (Method.COMMON, "Asthma was treated", SuggestionNote.NO_GENE),
    ],
)
def test_unusable_text_gives_no_terms_and_a_note(model, method, text, note):
    actual = suggest_one(model, method, abstract=text)

    assert (actual.terms, actual.notes) == (Terms(), [note])


def test_the_evidence_shows_entry_terms_in_any_order_and_spelling(model, training_records):
    actual = suggest_one(
        model, Method.PRC, title="İ: Cancers of the lung", abstract="Anaemia followed."
    )

    explanations = {each.heading.name: each for each in explain_suggestion(model, actual)}

    assert explanations["Lung Neoplasms"].words == ["Cancers of the lung"]
    assert explanations["Lung Neoplasms"].neighbors == {
        row for row in actual.word_neighbors if "lung" in training_records[row].title
    }
    actual = suggest_one(model, title="Aspirin for anaemia")
    assert ["anaemia"] in [each.words for each in explain_suggestion(model, actual)]


def test_too_few_training_citations_are_refused_and_the_minimum_works():
    unindexed = Record(pmid=99, title="Not indexed")
    with expect_user_error("too_few_citations", match=": 10 with"):
        train_recommender([*generate_citations(1, 10), unindexed], VOCABULARY)

    # The minimal training set has no subheading, no star and no shared word.
    unlabelled = [
        Record(pmid=n, title=f"word{n}", terms=parse_terms("Asthma")) for n in range(1, 12)
    ]
    model = train_recommender([*unlabelled, unindexed], VOCABULARY)

    assert (model.provenance.citation_count, model.provenance.excluded_count) == (11, 1)
    assert suggest_one(model, Method.PRC, title="word3").terms.headings[0].name == "Asthma"
    assert not any(each.major for each in suggest_one(model, title="word3").terms.headings)
    with expect_user_error("model_without_genes"):
        suggest_one(model, Method.POOL, title="word3")


def test_a_check_tag_is_not_suggested_without_the_one_that_the_rules_require():
    # The training citations violate the rule, so the model would too if it were not enforced.
    records = [
        replace(each, terms=parse_terms("*Asthma", "Adult")) for each in generate_citations(1, 12)
    ]

    actual = suggest_one(train_recommender(records, VOCABULARY), title="Aspirin for asthma")

    assert [format_heading(each) for each in actual.terms.headings] == ["*Asthma"]
