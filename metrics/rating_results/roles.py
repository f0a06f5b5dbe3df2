"""Infers the role of each column in a table of ratings, from its name and its values."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from metrics.rating_results import scales
from mtifl_eval.citations.formats.cells import is_missing_number
from mtifl_eval.citations.formats.fields import quote_value
from mtifl_eval.citations.formats.sheets import normalize_column_name
from surveys.rating.questions import ROYS_QUESTIONS

ROLES = {
    "rater": "Rater",
    "pmid": "PMID",
    "arm": "Arm",
    "rating": "Ratings",
    "question": "Name of the question",
    "journal": "Journal",
    "comment": "Comment",
    "seconds": "Seconds taken",
    "study": "Study",
    "unused": "Not used",
}
MAX_DISTINCT_NAMES = {"rater": 500, "arm": 20, "question": 50}
REQUIRED_ROLES = ("rater", "pmid", "arm")
ROLE_BY_COLUMN_KEY = {
    key: role
    for role, keys in {
        "rater": "rater raterid ratername indexer reviewer respondent annotator",
        "pmid": "pmid pubmedid citation citationid articleid",
        "arm": "arm method indexmethod indexingmethod condition",
        "journal": "journal journaltitle journalname",
        "question": "question",
        "rating": "rating answer score response",
        "seconds": "seconds",
        "comment": "comment comments note notes",
        "study": "study",
    }.items()
    for key in keys.split()
}
DEFAULT_QUESTION_KEYS = {
    normalize_column_name(name): question.key
    for number, question in enumerate(ROYS_QUESTIONS, 1)
    for name in (*question, f"{number} {question.key}", f"{number} {question.text}")
}
PMID_CELL = re.compile(r"(?i)(?:pmid\W*|\S*nih\.gov/\D*)?[1-9][0-9]{6,8}(?:\.0|/)?")
_ARM_NAME = re.compile(r"(?i)(?:reference|control|human|manual|automated|curated|mti\w*)\b.{0,20}")

# These match `Column.words`.
_PERSON = re.compile(
    r"\b(?:rater|reviewer|evaluator|assessor|judge|initials|e ?mail|user ?name|your name)\b|^name$"
)
_RATING_NAME = re.compile(
    r"\b(?:satisf|accura|quality|relevan|appropriate|correct|useful|specificity|completeness"
    r"|coverage|exhaustiv|adequa|agree|overall|fits?\b|rat(?:e|ing)\b|how (?:good|well)\b)"
    r"|^(?:q|question|item) ?\d+(?: \d+)?$"
    r"|^(?:(?:mesh|im|major|minor|main|check|terms?|tags?|topics?|(?:sub)?headings?|score) ?)+$"
)
_BOOKKEEPING_NAME = re.compile(
    r"\b(?:id|no|n|num|number|count|many|row|index|order|position|sequence|volume|vol|issue|years?"
    r"|months?|days?|weeks?|hours?|minutes?|mins?|seconds?|secs?|time|timestamp|duration|date|batch"
    r"|round|wave|block|group|set|session|page|lastpage|version|status|progress|finished|completed"
    r"|attempt|instance|clicks?|consent|total|mean|average|points|age|latitude|longitude|unnamed"
    r"|recaptcha|redcap)\b"
)
_TIME_OR_STATUS_NAME = re.compile(r"\b(?:time|timestamp|date|complete|finished|progress)$")
_RATER_ATTRIBUTE = re.compile(r"\b(?:confiden|familiar|experience|expertise|difficult|knowledge)")


class Inference(NamedTuple):
    value: str | None  # None if the user must choose
    explanation: str


@dataclass(eq=False)
class Column:
    name: str  # unique in its table
    title: str  # the header cell that names the column
    header: str  # every header cell above the column
    cells: Sequence[str]

    @cached_property
    def key(self) -> str:
        return normalize_column_name(self.title)

    @cached_property
    def words(self) -> str:
        """The header in lower case, with one space between words."""
        spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", self.header)
        return " ".join(re.findall(r"[^\W_]+", spaced.lower()))

    @cached_property
    def counts(self) -> dict[str, int]:
        return {cell: n for cell, n in Counter(self.cells).items() if not is_missing_number(cell)}

    def is_mostly(self, predicate: Callable[[str], object]) -> bool:
        """Return whether `predicate` holds for at least half of the values, and there are any."""
        matching_count = sum(n for cell, n in self.counts.items() if predicate(cell))
        return 0 < matching_count >= sum(self.counts.values()) / 2

    @cached_property
    def has_labels(self) -> bool:
        return self.is_mostly(scales.get_label_point)

    @cached_property
    def has_ratings(self) -> bool:
        return self.is_mostly(scales.is_rating)

    @property
    def has_categories(self) -> bool:
        """Whether the values are a few repeated words, as the labels of an unknown scale are."""
        is_repeated = len(self.counts) <= min(7, sum(self.counts.values()) / 2)
        return is_repeated and self.is_mostly(scales.split_cell)

    @property
    def has_graded_categories(self) -> bool:
        """Whether the categories are numbered, or include a word such as "good" or "poor"."""
        return self.has_categories and any(map(scales.is_graded, self.counts))

    @property
    def is_legend(self) -> bool:
        """Whether the column is a list beside the table, with cells such as "5 = Agree"."""
        return 0 < sum(self.counts.values()) == len(self.counts) < len(self.cells) / 2 and all(
            re.match("[1-5] ?=", cell) for cell in self.counts
        )

    def is_determined_by(self, other: "Column") -> bool:
        """Return whether each value of `other` has one value here, over enough rows to tell."""
        pairs = [pair for pair in zip(other.cells, self.cells, strict=True) if pair[1]]
        return len(set(pairs)) == len(dict(pairs)) <= len(pairs) - 4


def infer_label_roles(
    columns: Sequence[Column], chosen: dict[Column, Inference] | None = None
) -> dict[Column, Inference]:
    """Add to `chosen` the columns that identify or annotate a rating: every role but `rating`."""
    inferred = dict(chosen or {})
    columns = [column for column in columns if column not in inferred]
    excluded_roles = {"rating", "unused", *(inference.value for inference in inferred.values())}

    def assign_role(role: str, candidates: list[Column], evidence: str) -> None:
        names = " and ".join(quote_value(column.name) for column in candidates[:3])
        for column in candidates:
            inferred[column] = (
                Inference(role, evidence)
                if len(candidates) == 1
                else Inference(None, f"{names} could each be the {role} column.")
            )

    missing_roles = []
    for role in [role for role in ROLES if role not in excluded_roles]:
        named = find_named_columns(columns, role)
        assign_role(role, named[:1] if role == "comment" else named, "Recognised by its name.")
        if not named:
            missing_roles.append(role)
    for role, evidence, is_candidate in _VALUE_TESTS:
        if role in missing_roles:
            candidates = [c for c in columns if c not in inferred and c.counts and is_candidate(c)]
            if role == "rater" and _are_equivalent(candidates):
                candidates = sorted(candidates, key=lambda column: "mail" in column.words)[:1]
            assign_role(role, candidates, evidence)
    return inferred


def find_named_columns(columns: Sequence[Column], role: str) -> list[Column]:
    """Return the columns with the role's own name or, if there are none, with a synonym."""
    named = [column for column in columns if ROLE_BY_COLUMN_KEY.get(column.key) == role]
    return [column for column in named if column.key == role] or named


def could_have_role(column: Column, role: str) -> bool:
    """Return whether to ask about `column` when no column was recognised as `role`."""
    if role == "pmid":
        return column.is_mostly(lambda cell: re.fullmatch("[0-9]{2,9}", cell))
    if _TIME_OR_STATUS_NAME.search(column.words) or column.counts.keys() == {"anonymous"}:
        return False
    row_count = sum(column.counts.values())
    is_repeated = len(column.counts) < row_count or row_count < 10
    return is_repeated and 0 < len(column.counts) <= MAX_DISTINCT_NAMES[role]


def is_arm_name(text: str) -> bool:
    return bool(_ARM_NAME.fullmatch(text))


def _are_equivalent(columns: Sequence[Column]) -> bool:
    """Return whether `columns` group the rows identically, as a name and an email address do."""
    group_count = len(set(zip(*(column.cells for column in columns), strict=True)))
    return all(len(set(column.cells)) == group_count for column in columns)


_VALUE_TESTS: list[tuple[str, str, Callable[[Column], bool]]] = [
    (
        "pmid",
        "Its values look like PMIDs.",
        lambda column: (
            column.is_mostly(PMID_CELL.fullmatch)
            and bool(
                re.search("pmid|pub ?med|article|paper", column.words)
                or not _BOOKKEEPING_NAME.search(column.words)
            )
        ),
    ),
    (
        "arm",
        "Its name or its values are those of an arm.",
        lambda column: (
            1 < len(column.counts) <= MAX_DISTINCT_NAMES["arm"]
            and not column.has_ratings
            and (any(map(is_arm_name, column.counts)) or "arm" in column.words.split())
        ),
    ),
    (
        "rater",
        "Its name refers to a person.",
        lambda column: (
            bool(_PERSON.search(column.words))
            and not column.has_ratings
            and not _RATER_ATTRIBUTE.search(column.words)
            and column.counts.keys() != {"anonymous"}
        ),
    ),
    (
        "question",
        "Its values name the default questions.",
        lambda column: all(
            normalize_column_name(c) in DEFAULT_QUESTION_KEYS for c in column.counts
        ),
    ),
    ("comment", "Its name refers to comments.", lambda column: "comments" in column.words.split()),
]


def infer_answer_column(columns: Sequence[Column]) -> dict[Column, Inference]:
    """Infer the one column of ratings in a table that has a row for each answer."""
    named = find_named_columns(columns, "rating")
    candidates = named or [
        column
        for column in columns
        if (column.has_ratings or column.has_categories) and not _is_bookkeeping(column)
    ]
    if len(candidates) == 1 and (named or candidates[0].has_ratings):
        return {candidates[0]: Inference("rating", "It holds the answer to each row's question.")}
    return {c: Inference(None, "It could hold the answer to each question.") for c in candidates}


def infer_question_columns(
    columns: Sequence[Column], groupings: dict[str, Column], has_chosen_question: bool
) -> dict[Column, Inference]:
    """Infer which `columns` are questions. `groupings` has the rater and PMID columns by role."""
    inferred = {
        c: Inference("unused", "It is the legend of a scale.") for c in columns if c.is_legend
    }
    columns = [column for column in columns if column not in inferred]
    candidates = [
        column
        for column in columns
        if column.header and (column.has_ratings or column.key in DEFAULT_QUESTION_KEYS)
    ]
    for column in candidates:
        if column.key not in DEFAULT_QUESTION_KEYS and _is_bookkeeping(column):
            inferred[column] = Inference("unused", "Its name is that of a count, time or status.")
    candidates = [column for column in candidates if column not in inferred]
    has_known_scale = has_chosen_question or any(column.has_ratings for column in candidates)
    uncertain = [
        column
        for column in columns
        if not (column.has_ratings or column in candidates)
        and column.has_categories
        and (
            column.has_graded_categories or _RATING_NAME.search(column.words) or not has_known_scale
        )
    ]
    for column in uncertain:
        inferred[column] = Inference(None, "Its values could be the labels of a scale.")
    for column in candidates:
        others = [other for other in candidates if other is not column]
        is_only = not (others or uncertain or has_chosen_question)
        inferred[column] = _infer_question_column(column, others, groupings, is_only)
    return inferred


def _is_bookkeeping(column: Column) -> bool:
    if column.has_labels or _RATING_NAME.search(column.words):
        return False
    # REDCap adds FORM_complete, with the values 0 to 2.
    if column.header.endswith("_complete") and column.counts.keys() <= set("012"):
        return True
    return bool(_BOOKKEEPING_NAME.search(column.words)) and len(column.words.split()) <= 4


def _infer_question_column(
    column: Column, others: Sequence[Column], groupings: dict[str, Column], is_only: bool
) -> Inference:
    if any(other.title == column.title for other in others):
        return Inference(None, "Another column has the same name.")
    if column.key in DEFAULT_QUESTION_KEYS:
        return Inference("rating", "It is one of the default questions.")
    if _RATER_ATTRIBUTE.search(column.words):
        return Inference(None, "It may describe the rater, not the terms.")
    if column.has_labels:
        points = list(map(scales.get_label_point, column.cells))
        for other in others:
            if not other.has_labels and (
                scales.are_opposed(other.cells, column.cells)
                or points == list(map(scales.get_number, other.cells))
            ):
                return Inference(None, f"It may repeat {quote_value(other.name)} in words.")
        return Inference("rating", "Its values are the labels of a scale.")
    if scales.find_legend_directions(column.header):
        return Inference("rating", "Its heading describes a scale.")
    if ROLE_BY_COLUMN_KEY.get(column.key) == "rating":
        return Inference("rating", "Recognised by its name.")
    if _BOOKKEEPING_NAME.search(column.words):
        return Inference(None, "Its name may be that of a count, time or status.")
    if not is_only:
        for role, grouping in groupings.items():
            if column.is_determined_by(grouping):
                return Inference(None, f"Its value is the same in all rows of one {role}.")
    if _RATING_NAME.search(column.words) or is_arm_name(column.name):
        return Inference("rating", "Its name is that of a rating, and its values are 1 to 5.")
    if is_only:
        return Inference("rating", "No other column has values from 1 to 5.")
    return Inference(
        None, "Its values are 1 to 5, but its name does not say that they are ratings."
    )
