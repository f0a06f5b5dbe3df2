"""Queries for a rater's pages. They return only blinded citations, so no template can leak an arm.

The two queries of every rating request are written in SQL: the ORM takes several times as long to
build them as the database takes to run them.
"""

import json
from dataclasses import dataclass
from uuid import UUID

from django.db import connection
from django.db.models import F, QuerySet

from mtifl_eval.accounts.models import User
from mtifl_eval.citations.models import decode_terms
from mtifl_eval.core.errors import UserError
from surveys.rating.models import Assignment, Rater, Study
from surveys.rating.presentation import BlindedCitation, blind_citation
from surveys.rating.queries import filter_unfinished

_ASSIGNMENT_SQL = """
    SELECT a.id, r.id, r.active, s.id, s.questions, s.lacking, s.shared_detail
    FROM rating_assignment a
    JOIN rating_rater r ON r.id = a.rater_id
    JOIN rating_study s ON s.id = r.study_id
    WHERE a.key = %s AND r.user_id = %s
"""
_SCREEN_SQL = """
    SELECT a.key, i.title, i.abstract, i.terms, r.done, r.total
    FROM rating_assignment a
    JOIN rating_item i ON i.id = a.item_id
    JOIN rating_rater r ON r.id = a.rater_id
    WHERE a.id = ({})
"""
_NEXT_ID_SQL = """
    SELECT id FROM rating_assignment
    WHERE rater_id = %s AND answered_at IS NULL ORDER BY position LIMIT 1
"""


@dataclass(frozen=True)
class RatingScreenData:
    """The citation on the rating screen, and its rater's progress."""

    key: UUID
    citation: BlindedCitation
    done: int
    total: int


def get_user_raters(user: User) -> QuerySet[Rater]:
    """Return the user's `Rater` rows in studies that have opened, ordered by due date."""
    raters = Rater.objects.filter(user=user).exclude(study__opened_at=None).select_related("study")
    return raters.defer("study__setup", "study__notes").order_by(
        F("study__due").asc(nulls_last=True), "study"
    )


def find_next_rater(user: User, study_id: str = "") -> Rater | None:
    """Return the unfinished row of the study `study_id`, or else of the study that is due first."""
    raters = filter_unfinished(get_user_raters(user))
    chosen = [rater for rater in raters if str(rater.study_id) == study_id] if study_id else []
    return chosen[0] if chosen else raters.first()


def find_assignment(user: User, key: UUID) -> Assignment | None:
    """Return the user's assignment with `key`. Fields that saving does not need are deferred."""
    with connection.cursor() as cursor:
        cursor.execute(_ASSIGNMENT_SQL, [key.hex, user.pk])
        row = cursor.fetchone()
    if not row:
        return None
    pk, rater, active, study, questions, lacking, shared = row
    db = connection.alias
    assignment = Assignment.from_db(db, ["id", "rater_id"], [pk, rater])
    assignment.rater = Rater.from_db(db, ["id", "study_id", "active"], [rater, study, active])
    assignment.rater.study = Study.from_db(
        db,
        ["id", "questions", "lacking", "shared_detail"],
        [study, json.loads(questions), json.loads(lacking), shared],
    )
    return assignment


def load_next_screen(rater: Rater) -> RatingScreenData | None:
    return _query_screen(_NEXT_ID_SQL, rater.pk, rater.study)


def load_screen(assignment: Assignment) -> RatingScreenData:
    if screen := _query_screen("%s", assignment.pk, assignment.rater.study):
        return screen
    raise UserError("That citation has been given to someone else.", code="assignment_reassigned")


def _query_screen(id_sql: str, parameter: int, study: Study) -> RatingScreenData | None:
    with connection.cursor() as cursor:
        cursor.execute(_SCREEN_SQL.format(id_sql), [parameter])
        row = cursor.fetchone()
    if not row:
        return None
    key, title, abstract, terms, done, total = row
    citation = blind_citation(title, abstract, decode_terms(terms), study.hidden_details)
    return RatingScreenData(UUID(str(key)), citation, done, total)


def get_answered_assignments(rater: Rater) -> QuerySet[Assignment]:
    """Return the rater's answered assignments, in reverse queue order."""
    return rater.assignments.exclude(answered_at=None).order_by("-position")
