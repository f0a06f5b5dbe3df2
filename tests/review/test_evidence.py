import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtifl_eval.mesh.check_tags import DEFAULT_CHECK_TAGS
from mtifl_eval.mesh.resolution import TermKeyResolver
from mtifl_eval.mesh.vocabulary import Descriptor, Vocabulary
from surveys.review.evidence import SearchableText, collect_evidence, split_text
from surveys.review.terms import Term, TermSide, list_changed_terms
from tests.review.cases import MESH, parse_terms


def find_matches(text, *names):
    return [text[start:end] for start, end in SearchableText(text).find_names(names)]


def collect_by_name(first, final, title="", abstract="", mesh=MESH):
    item_terms = list_changed_terms(parse_terms(*first), parse_terms(*final), TermKeyResolver(mesh))
    results = collect_evidence(item_terms, title, abstract, mesh, DEFAULT_CHECK_TAGS)
    return {term.name: each for term, each in zip(item_terms, results, strict=True)}


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("Two ANTIBODIES, one antibody", "Antibodies", ["ANTIBODIES", "antibody"]),
        ("Crohn’s disease", "Crohn Disease", ["Crohn’s disease"]),
        ("in T lymphocytes", "T-Lymphocytes", ["T lymphocytes"]),
        ("a ratio, not a rat", "Rats", ["rat"]),
        ("hearing aids in AIDS", "AIDS", ["AIDS"]),
        ("It hurt the lung. Diseases spread.", "Lung Diseases", []),
        ("anything", "(+)", []),
    ],
)
def test_names_are_found_as_whole_words(text, name, expected):
    assert find_matches(text, name) == expected


def test_the_longest_of_overlapping_names_is_marked():
    assert find_matches("in bronchial asthma", "Asthma", "Bronchial Asthma") == ["bronchial asthma"]


def test_an_inverted_entry_term_is_found_and_quoted():
    asthma = collect_by_name([], ["Asthma"], "Bronchial asthma", "Asthma and more asthma")["Asthma"]

    assert asthma.occurrences == "In title and abstract ×2 as “Bronchial asthma”"


def test_the_nearest_relative_is_named_with_its_side():
    by_name = collect_by_name(["Lung Diseases", "Cough"], ["Asthma", "Cough"])

    assert by_name["Lung Diseases"].relative == "2 levels narrower: Asthma (added)"
    assert by_name["Asthma"].relative == "2 levels broader: Lung Diseases (removed)"


def test_of_two_relatives_equally_near_the_final_term_is_named():
    tree_numbers = {"Lung Diseases": "C08", "Cough": "C08.1", "Pneumonia": "C08.2"}
    mesh = Vocabulary(
        [Descriptor(f"D{number}", name, (number,)) for name, number in tree_numbers.items()]
    )
    by_name = collect_by_name(["Cough", "Lung Diseases"], ["Pneumonia"], mesh=mesh)

    assert by_name["Lung Diseases"].relative == "1 level narrower: Pneumonia (added)"


@pytest.mark.parametrize(("term_id", "expected"), [("", [(3, 19)]), ("D999999", [])])
def test_a_newer_heading_does_not_use_the_entry_terms_of_an_older_one(term_id, expected):
    term = Term("key", term_id, "Pulmonary Disease", TermSide.ADDED)
    mesh = Vocabulary([Descriptor("D008171", "Lung Diseases", (), (term.name, "Disorder of lung"))])

    [result] = collect_evidence([term], "On disorder of lung", "", mesh, ())

    assert result.title_spans == expected


def test_humans_is_not_a_narrower_kind_of_animals():
    animals = collect_by_name(["Animals"], ["Humans"])["Animals"]

    assert (animals.relative, animals.likely_reason) == ("", "incorrect")


@pytest.mark.parametrize(
    ("first", "final", "name", "likely"),
    [
        (["Lung Diseases"], ["Asthma"], "Lung Diseases", "too_general"),
        (["Asthma"], ["Lung Diseases"], "Asthma", "too_specific"),
        (["Pneumonia"], ["Asthma"], "Pneumonia", "incorrect"),
        (["Malus"], ["Asthma"], "Malus", "too_tangential"),
        (["Albuterol"], ["Asthma"], "Albuterol", "incorrectly_deleted"),
        ([], ["Albuterol"], "Albuterol", "title_concept"),
        ([], ["*Asthma"], "Asthma", "point_of_article"),
        ([], ["Humans"], "Humans", "indexing_policy"),
        ([], ["Malus"], "Malus", "can_be_indexed"),
        ([], ["Cough"], "Cough", "found_in_full_text"),
    ],
)
def test_the_likely_reason_follows_the_evidence(first, final, name, likely):
    assert collect_by_name(first, final, "Salbutamol", "Apples.")[name].likely_reason == likely


def test_without_a_vocabulary_the_name_itself_is_still_found():
    asthma = collect_by_name([], ["Asthma"], "Asthma", mesh=None)["Asthma"]

    assert (asthma.occurrences, asthma.relative) == ("In title", "")


@given(st.text("ab s.<", max_size=40), st.lists(st.text("ab s", max_size=4), max_size=4))
def test_split_text_keeps_all_text_and_tags_only_the_names(text, names):
    spans = [SearchableText(text).find_names([name]) for name in names]
    segments = split_text(text, spans)

    assert "".join(segment.text for segment in segments) == text
    for term, term_spans in enumerate(spans):
        marked = "".join(segment.text for segment in segments if term in segment.term_indexes)
        assert marked == "".join(text[start:end] for start, end in term_spans)
