"""Pooling the terms of several systems, grading them blind, and reusing the grades."""

import random

import pytest

from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.blind import list_blind_work
from mtifl_eval.citations.formats.notation import parse_heading
from mtifl_eval.citations.formats.records import Heading
from mtifl_eval.mesh.resolution import TermKeyResolver
from surveys.corrections.models import Correction
from surveys.review import actions, assigning, blinding, judging
from surveys.review.grades import load_grades
from surveys.review.models import Review
from surveys.review.pooling import pool_terms
from surveys.review.verdicts import TermAnswer
from tests.review import cases
from tests.review.cases import PMID, list_assignments, make_grading, save_answers
from tests.review.test_actions import post_review
from tests.support.errors import expect_user_error


def store_references(count=2):
    return [final for _, final in cases.store_pairs(count)]


def list_term_names(review):
    return [[term.name for term in item.terms] for item in review.items.order_by("citation")]


def test_pooled_terms_do_not_depend_on_their_sources():
    spellings = [
        ["Asthma/*genetics", "*asthma, bronchial", "ASTHMA"],
        ["Apple", "*Malus"],
        ["Children", "child"],
        ["wheezy CHEST", "Wheezy chest"],
    ]
    rng = random.Random(16)
    for _ in range(50):
        sources = [[], [], []]
        for variants in rng.sample(spellings, len(spellings)):
            for source in rng.sample(sources, rng.randint(1, 3)):
                parsed = parse_heading(rng.choice(variants))
                source.append(Heading("", parsed.name, parsed.major, parsed.subheadings))
        pool = pool_terms(sources[0], sources[1:], None, TermKeyResolver(cases.MESH))

        assert [(it.term.name, it.term.major, it.term.subheadings) for it in pool] == [
            (name, False, "") for name in ("Asthma", "Child", "Malus", "Wheezy Chest")
        ]
        assert sum(len(it.system_indexes) + it.is_reference for it in pool) == sum(
            map(len, sources)
        )


def test_top_k_counts_a_heading_once_and_keeps_the_order_of_ties():
    scores = {"Humans": 1, "Apple": 9, "Malus": 8, "Cough": 5, "Child": 5, "Asthma": None}
    headings = [Heading(name=name, score=score) for name, score in scores.items()]
    pool = pool_terms([], [headings], 2, TermKeyResolver(cases.MESH))

    assert [it.term.name for it in pool] == ["Cough", "Malus"]


def test_a_lone_librarian_grades_blind_and_then_adds_a_system(make_client, make_user):
    librarian = make_user("librarian", *Role)
    client, fields = make_client(librarian), {"reviewers": [librarian.pk]}
    store_references()
    cases.store_system("Third", ["apple", "Cough", "Asthma"])

    def grade_all(response, grades):
        review, pages = Review.objects.latest("pk"), client.get(response.url).text
        for assignment in list_assignments(review, librarian):
            pages += client.get(assignment.get_absolute_url()).text
            answers = {f"reason:{index}": grade for index, grade in enumerate(grades)}
            client.post(assignment.get_absolute_url(), answers | {"submit": "on"})
        for path in ("", "manage/", "citations/", "judgements.csv?layout=grades"):
            pages += client.get(f"/reviews/{review.pk}/{path}").text
        assert client.get("/reviews/1/citations/").status_code == 409
        for hidden_text in (str(PMID)[:-1], "MTI", "Third", "MEDLINE", "drug therapy", "Major"):
            assert hidden_text not in pages.replace("MTIFL", "")
        return review, client.get(cases.post_unblind(client, review).url).text

    response = post_review(client, "grading", systems="MTI", size=2, includes_reference=1, **fields)
    first, results = grade_all(response, "33320")
    # Retained 1 + 2/3, of 3 suggested and 3 + 2/3 final.
    assert "MTI has a graded F1 of 50.0%, against 33.3% without grades." in results

    fields |= {"name": "Later", "systems": ["MTI", "Third"]}
    response = client.post(f"/reviews/new/grading/?earlier={first.pk}", fields)
    later, results = grade_all(response, "3")
    assert list_term_names(later) == [["Cough"], ["Cough"]]
    # Retained 1 + 1, of 3 suggested and 3 + 1 final.
    assert "Third has the highest graded F1, 57.1%" in results
    assert "It leads MTI by +7.1 points" in results

    client.get("/corrections/")
    assert client.get(f"/reviews/{later.pk}/corrections/").status_code == 200
    assert not Correction.objects.exists()


def test_a_term_is_asked_once_unless_its_grading_was_abandoned(senior, head):
    references = store_references()
    first = make_grading([senior], references, includes_reference=False)
    save_answers(list_assignments(first, senior)[0], "20")
    assert list_term_names(make_grading([senior], references, includes_reference=False)) == [[], []]
    assert len(list_blind_work(senior)) == 1

    actions.set_closed(review=first, closed=True, actor=head)
    later = make_grading([senior], references, includes_reference=False)
    assert list_term_names(later) == [[], ["Lung Diseases", "Malus"]]
    assert (later.progress, later.assignments.count()) == ((0, 1), 1)


def test_the_lower_grade_counts_until_it_is_settled(senior, colleague, head):
    review = make_grading([senior, colleague], store_references(), includes_reference=False)
    save_answers(list_assignments(review, senior)[0], "30")
    save_answers(assignment := list_assignments(review, colleague)[0], "10")
    save_answers(list_assignments(review, senior)[1], "33", submit=False)
    assert load_grades([PMID, PMID + 1]) == {(PMID, "D008171"): 1, (PMID, "D027845"): 0}

    answers = {"D008171": TermAnswer("2")}
    judging.settle_terms(item=assignment.item, settled_by=head, answers=answers)
    assert load_grades([PMID])[PMID, "D008171"] == 2


def test_results_of_a_grading_exclude_a_person_from_all_but_later_gradings(senior, colleague, head):
    references = store_references()
    earlier = make_grading([colleague], references, includes_reference=False)
    blinding.unblind_reviewer(review=make_grading([senior], references), user=senior)

    with expect_user_error("all_citations_disclosed"):
        assigning.add_reviewer(review=earlier, reviewer=senior, actor=head)
    with expect_user_error("all_citations_disclosed"):
        actions.create_audit(name="Audit", term_set_ids=references, reviewers=[senior])
    assert assigning.claim_citation(review=make_grading([], references), reviewer=senior)


@pytest.mark.parametrize(
    ("codes", "missed", "code"),
    [
        ("40", (), "invalid_answer"),
        ("3", (), "answer_required"),
        ("30", ["Cough"], "invalid_answer"),
    ],
)
def test_invalid_grades_are_refused(senior, codes, missed, code):
    review = make_grading([senior], store_references(1), includes_reference=False)
    with expect_user_error(code):
        save_answers(review.assignments.get(), codes, missed)


def test_the_reference_cannot_be_a_system(make_client, head):
    store_references(1)
    response = post_review(make_client(head), "grading", systems="MEDLINE", size=1)

    assert "The reference cannot be one of the systems" in response.text
    assert not Review.objects.exists()
