"""Exports ratings as a table with one row per answer, and a codebook of its columns."""

from collections.abc import Iterator, Sequence
from typing import Any

from metrics.rating_results import queries
from mtifl_eval.accounts import audit
from mtifl_eval.accounts.models import User
from mtifl_eval.reporting.tables import Table
from surveys.rating.models import Assignment, Study
from surveys.rating.questions import SCALE_LABEL_SEPARATOR

COLUMNS = {
    "rater": "Who answered: a pseudonym that holds within one study, unless names were asked for.",
    "pmid": "The citation's PubMed id.",
    "journal": "The citation's journal.",
    "arm": "Whose terms the rater saw.",
    "question": "Which question was answered.",
    "rating": "The rater's latest answer; lower is better. Empty if the citation was skipped.",
    "study": "The study's number.",
    "order": "The citation's place in this rater's random order.",
    "answered": "When the answer was last saved, in UTC.",
    "seconds": "Time to the first answer, for the whole citation. Empty after a break.",
    "skipped": "The reason given for skipping the citation.",
    "comment": "The rater's comment on the citation, repeated for each question.",
    "objected_terms": "Terms that the rater objected to, separated by semicolons.",
    "missing_terms": "Terms that the rater found missing, separated by semicolons.",
    "chance": "In the weekly survey, the citation's chance of being drawn.",
    "scale_labels": "The labels of the ratings 1 to 5, if the study has its own.",
}


def export_ratings(
    studies: Sequence[Study], *, include_names: bool, user: User | None
) -> Iterator[Sequence[Any]]:
    """Log the export, and return a header followed by a row for each answer to each question."""
    identification = "raters' names" if include_names else "pseudonyms"
    for study in studies:
        audit.record_event(
            user, "study.exported", f"Exported the ratings of {study}, under {identification}."
        )

    def iter_rows() -> Iterator[Sequence[Any]]:
        yield list(COLUMNS)
        for study in studies:
            yield from _iter_study_rows(study, include_names)

    return iter_rows()


def _iter_study_rows(study: Study, include_names: bool) -> Iterator[Sequence[Any]]:
    display_names = queries.get_rater_names(study) if include_names else {}
    if len(set(display_names.values())) < len(display_names):
        display_names = {alias: f"{name} ({alias})" for alias, name in display_names.items()}
    keys = [question.key for question in study.asked_questions]
    scale = f" {SCALE_LABEL_SEPARATOR} ".join(study.custom_scale_labels)
    rows = (
        queries.filter_answered(study)
        .order_by("item__arm__position", "pmid", "rater__number", "ratings__question")
        .values_list(
            *("rater__number", "pmid", "item__journal__name", "item__arm__name"),
            *("ratings__question", "ratings__value", "position", "answered_at", "seconds"),
            *("skip_reason", "comment", "objections", "missing", "item__selection_probability"),
        )
    )
    for number, pmid, journal, arm, question, value, position, *rest in rows.iterator():
        answered_at, seconds, skipped, comment, objections, missing, probability = rest
        pseudonym = queries.format_pseudonym(number)
        rater = display_names.get(pseudonym, pseudonym)
        timing = answered_at.isoformat(" ", "seconds"), seconds and round(seconds, 1)
        details = skipped, comment, "; ".join(objections), "; ".join(missing), probability
        for key in [question] if question else keys:
            yield (
                rater,
                pmid,
                journal,
                arm,
                key,
                value,
                study.pk,
                position,
                *timing,
                *details,
                scale,
            )


def build_codebook(studies: Sequence[Study]) -> Table:
    codes: dict[str, list[tuple[Any, str]]] = {
        "rating": [pair for study in studies for pair in enumerate(study.scale_labels, 1)],
        "skipped": [(reason.value, reason.label) for reason in Assignment.SkipReason],
        "study": [(study.pk, study.name) for study in studies],
        "question": [(q.key, q.text) for study in studies for q in study.asked_questions],
        "arm": [
            (
                arm.name,
                arm.describe() + ("" if arm.position or study.is_round else " (the reference)"),
            )
            for study in studies
            for arm in study.arms.all()
        ],
    }
    rows = [
        [column, value, meaning]
        for column, description in COLUMNS.items()
        for value, meaning in [("", description), *dict.fromkeys(codes.get(column, []))]
    ]
    return Table("codebook", "Codebook", ["Column", "Value", "Meaning"], rows)
