"""The instructions, questions and scale of Roy (2012), Figure 1. No Django."""

import re
from collections.abc import Sequence
from typing import NamedTuple

INSTRUCTIONS = (
    "Please look at the Title and Abstract as you would if you were indexing. Then please look at "
    "the MeSH terms and the IM terms that have been applied to the citation. Then answer the "
    "questions below for each citation."
)

SCALE = {
    1: "Strongly Agree",
    2: "Somewhat Agree",
    3: "Undecided",
    4: "Somewhat Disagree",
    5: "Strongly Disagree",
}
ROYS_SCALE_LABELS = tuple(SCALE.values())
MAX_SCALE_LABEL_LENGTH = 30
SCALE_LABEL_SEPARATOR = "|"  # in exports
# Matches a lower-case label that is clearly favourable (the group `good`) or clearly unfavourable.
POLAR_LABEL = (
    r"(?:(?:the|strongly|somewhat|very|extremely|completely|totally) )*"
    r"(?:(?P<good>agree|satisfied|best|better|good|excellent)"
    r"|disagree|dissatisfied|unsatisfied|not (?:at all )?satisfied|worst|worse|bad|poor)\b"
)


def is_scale_reversed(labels: Sequence[str]) -> bool:
    """Return whether `labels`, from 1 to 5, start unfavourably or end favourably."""
    first, last = (re.match(POLAR_LABEL, label.lower()) for label in (labels[0], labels[-1]))
    return bool((first and not first["good"]) or (last and last["good"]))


def describe_scale(labels: Sequence[str]) -> str:
    return ", ".join(f"{point} {label}" for point, label in enumerate(labels, 1))


class Question(NamedTuple):
    key: str  # stored in ratings, and used in exports
    text: str
    label: str  # shown in tables and charts


MESH = Question(
    "mesh",
    "Are you satisfied with the MeSH terms that have been applied to this article?",
    "MeSH terms",
)
IM = Question(
    "im",
    "Are you satisfied with the IM terms that have been applied to this article?",
    "Major topics",
)
ROYS_QUESTIONS = (MESH, IM)
# The label of `IM` in the studies and analyses that 0.1.0 stored.
FORMER_IM_LABEL = "IM terms"
