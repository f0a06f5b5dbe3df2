"""The reasons and error codes that a reviewer can give for a term."""

from collections.abc import Iterable
from typing import NamedTuple

from mtifl_eval.core.errors import UserError


class ReviewReason(NamedTuple):
    code: str
    label: str
    hint: str = ""


TOO_TANGENTIAL = "too_tangential"
TOO_GENERAL = "too_general"
TOO_SPECIFIC = "too_specific"
INCORRECT = "incorrect"
INCORRECTLY_DELETED = "incorrectly_deleted"

POINT_OF_ARTICLE = "point_of_article"
TITLE_CONCEPT = "title_concept"
INDEXING_POLICY = "indexing_policy"
CAN_BE_INDEXED = "can_be_indexed"
FOUND_IN_FULL_TEXT = "found_in_full_text"

# The categories of Roy (2012), Figures 8 and 9, in her order.
DELETED = (
    ReviewReason(INCORRECT, "Incorrect", "The wrong heading"),
    ReviewReason(TOO_TANGENTIAL, "Too tangential", "Beside the subject"),
    ReviewReason(TOO_GENERAL, "Too broad", "Too high in the tree"),
    ReviewReason(TOO_SPECIFIC, "Too narrow", "Too low in the tree"),
    ReviewReason("third_tier", "Third tier", "Usable, not the point"),
    ReviewReason(INCORRECTLY_DELETED, "Incorrectly removed", "Should have stayed"),
)
ADDED = (
    ReviewReason(POINT_OF_ARTICLE, "Point of article", "Needed: its subject"),
    ReviewReason(TITLE_CONCEPT, "Title concept", "Needed: in the title"),
    ReviewReason(INDEXING_POLICY, "Indexing policy", "Coordination, pairs"),
    ReviewReason(CAN_BE_INDEXED, "Can be indexed", "Usable, not the point"),
    ReviewReason(FOUND_IN_FULL_TEXT, "Found in full text", "Not in title or abstract"),
)

RIGHT = ReviewReason("right", "Right")
WRONG = ReviewReason("wrong", "Wrong")
MISSING = ReviewReason("missing", "Missing")
NOT_MISSING = ReviewReason("not_missing", "Not needed")

# The answers of a screening. The code of an answer with a reason is "ANSWER:REASON".
YES = ReviewReason("yes", "Yes")
NO = ReviewReason("no", "No")
UNSURE = ReviewReason("unsure", "Unsure")
SCREENING_ANSWERS = {answer.code: answer for answer in (YES, NO, UNSURE)}

# The answers of a grading. Each code is the grade, and is also its key.
GRADES = (
    ReviewReason("0", "Wrong", "The article is not about it"),
    ReviewReason("1", "Slightly useful", "Marginal, or much too broad"),
    ReviewReason("2", "Useful", "A real aspect, or nearly exact"),
    ReviewReason("3", "Very useful", "Describes it exactly"),
)

# An audit's error codes are editable. Each is bound to a digit key, so there are at most nine.
DEFAULT_ERROR_CODES = (
    "Wrong sense",
    "Too broad",
    "Too narrow",
    "Wrong subheading",
    "Wrong check tag",
    "Wrong publication type",
)
DEFAULT_HEADING_REASONS = DEFAULT_ERROR_CODES[:4]  # for No, when screening a carried heading
MAX_ERROR_CODES = 9
MAX_ERROR_CODE_LENGTH = 40


def build_error_code(label: str) -> ReviewReason:
    return ReviewReason("_".join(label.lower().split()), label)


def clean_error_codes(labels: Iterable[str]) -> list[str]:
    """Return `labels` without blank entries or extra spaces. Raise UserError if any is invalid."""
    cleaned = [" ".join(label.split()) for label in labels if label.strip()]
    if not 1 <= len(cleaned) <= MAX_ERROR_CODES:
        raise UserError(
            f"Give 1 to {MAX_ERROR_CODES} error codes, one on each line.", code="error_code_count"
        )
    used_codes = {reason.code for reason in (RIGHT, WRONG, MISSING, NOT_MISSING)}
    for label in cleaned:
        if len(label) > MAX_ERROR_CODE_LENGTH:
            message = f"“{label}” is over the limit of {MAX_ERROR_CODE_LENGTH} characters."
            raise UserError(message, code="error_code_too_long")
        if (code := build_error_code(label).code) in used_codes:
            message = f"“{label}” is already an answer that reviewers can give."
            raise UserError(message, code="duplicate_error_code")
        used_codes.add(code)
    return cleaned


def clean_screening_reasons(lines: Iterable[str]) -> list[str]:
    """Return `lines` in the form "Answer: reason". A line that names no answer is a reason for No.

    Raise UserError if any is invalid.
    """
    labels: dict[str, str] = {}  # by code
    for line in filter(str.strip, lines):
        prefix, _, text = line.partition(":")
        answer = SCREENING_ANSWERS.get(prefix.strip().lower())
        text = " ".join((text if answer else line).split())
        if not text:  # only an answer, which is always offered
            continue
        if len(text) > MAX_ERROR_CODE_LENGTH:
            message = f"“{text}” is over the limit of {MAX_ERROR_CODE_LENGTH} characters."
            raise UserError(message, code="error_code_too_long")
        label = f"{(answer or NO).label}: {text}"
        labels.setdefault(build_screening_reason(label).code, label)
    if len(labels) > MAX_ERROR_CODES:
        message = f"Give at most {MAX_ERROR_CODES} reasons, one on each line."
        raise UserError(message, code="error_code_count")
    return list(labels.values())


def build_screening_reason(label: str) -> ReviewReason:
    return ReviewReason(build_error_code(label).code.replace(":_", ":", 1), label)


def get_screening_answer(code: str) -> str:
    """Return "yes", "no" or "unsure" for the `code` of a screening's answer, with any reason."""
    return code.partition(":")[0]
