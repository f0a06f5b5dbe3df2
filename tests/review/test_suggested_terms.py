"""A model's suggestions, shown to reviewers as possibly missing terms."""

import re

from mtifl_eval.citations.formats.records import Heading, Record, Terms
from tests.review import cases
from tests.review.cases import (
    PMID,
    fetch_screen,
    list_assignments,
    make_analysis,
    make_audit,
)

RESULT_URL_NAMES = ["review", "citations", "agreement", "csv"]
ACCEPT_JSON = {"headers": {"Accept": "application/json"}}


def store_suggestions(numbers):
    scores = {"Child": 0.9, "Asthma": 0.95, "Malus": 0.8, "Cough": 0.2}
    terms = Terms(tuple(Heading(name=name, score=score) for name, score in scores.items()))
    cases.store_records(
        [Record(pmid=PMID + n, terms=terms) for n in numbers], "Our model", is_model=True
    )


def parse_suggestions(page):
    return re.findall(r'data-field="\+([^"]+)"', page)


def test_only_confident_suggestions_that_neither_side_has_are_possibly_missing(make_client, senior):
    assignment = list_assignments(make_analysis([senior]), senior)[0]
    store_suggestions([0])
    votes = Terms((Heading(name="Cough", score=90),))
    cases.store_records([Record(pmid=PMID, terms=votes)], "Our model (PRC)", is_model=True)

    assert parse_suggestions(fetch_screen(make_client(senior), assignment)) == ["Child"]
    assert not assignment.judgements.exists()


def test_an_audit_shows_suggestions_only_if_every_citation_has_them(make_client, senior):
    assignment = list_assignments(make_audit([senior]), senior)[0]
    store_suggestions([0])
    assert parse_suggestions(fetch_screen(make_client(senior), assignment)) == []

    store_suggestions([1])
    assert parse_suggestions(fetch_screen(make_client(senior), assignment)) == ["Child", "Malus"]
