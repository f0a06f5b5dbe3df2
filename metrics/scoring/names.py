"""Report keys and their labels. This module does not import NumPy, so views can import it."""

from typing import NamedTuple

LEVELS = {
    "heading": "Headings",
    "subheading": "Subheadings",
    "pair": "Heading/subheading pairs",
    "descriptor": "Headings and pairs",
    "major": "Major topics",
    "check_tag": "Check tags",
    "heading_without_check_tags": "Headings without check tags",
    "scr": "SCRs",
    "ancestor": "Headings with their ancestors",
}

COUNT_LABELS = {
    "suggested": "Suggested",
    "final": "Reference",
    "retained": "Retained",
    "removed": "Removed",
    "added": "Added",
}
MEASURE_LABELS = {"precision": "Precision", "recall": "Recall", "f1": "F1", "f2": "F2", "f3": "F3"}

RANK_MEASURES = {
    "precision_at_1": "Precision at 1",
    "precision_at_3": "Precision at 3",
    "precision_at_5": "Precision at 5",
    "precision_at_10": "Precision at 10",
    "f1_at_5": "F1 at 5",
    "ndcg": "nDCG",
    "ndcg_at_5": "nDCG at 5",
    "ndcg_at_10": "nDCG at 10",
}

# Reasons for a deletion (Roy 2012, Table 5), in order of precedence, as (label, description).
DELETION_REASONS = {
    "check_tag": ("Check tag, not reviewed", "is a check tag"),
    "not_in_tree": ("Not in the tree", "is not in the MeSH tree"),
    "not_matched_more_specific": (
        "Not matched, more specific",
        "is narrower than an added heading",
    ),
    "not_matched_more_general": ("Not matched, more general", "is broader than an added heading"),
    "matched_more_specific": ("Matched, more specific", "is narrower than a retained heading"),
    "matched_more_general": ("Matched, more general", "is broader than a retained heading"),
    "not_matched_same_category": (
        "Not matched, same category",
        "is in an added heading's category",
    ),
    "matched_same_category": ("Matched, same category", "is in a retained heading's category"),
    "out_of_the_ballpark": ("Out of the ballpark", "shares no category with the reference"),
}
TREE_LEVELS = ("1", "2", "3+")


class RemovalGroup(NamedTuple):
    label: str
    description: str  # completes "The suggested heading …"
    reasons: tuple[str, ...]  # keys of DELETION_REASONS


# The groups that pages and reports lead with. Each of DELETION_REASONS is in exactly one.
REMOVAL_GROUPS = {
    "too_broad": RemovalGroup(
        "Too broad",
        "is broader than a reference heading",
        ("not_matched_more_general", "matched_more_general"),
    ),
    "too_narrow": RemovalGroup(
        "Too narrow",
        "is narrower than a reference heading",
        ("not_matched_more_specific", "matched_more_specific"),
    ),
    "related": RemovalGroup(
        "Related",
        "shares only a MeSH category with a reference heading",
        ("not_matched_same_category", "matched_same_category"),
    ),
    "unrelated": RemovalGroup(
        "Unrelated", "shares no MeSH category with a reference heading", ("out_of_the_ballpark",)
    ),
    "check_tag": RemovalGroup("Check tag", "is a check tag, such as Humans", ("check_tag",)),
    "not_in_tree": RemovalGroup(
        "Not in the tree", "has no position in this MeSH year", ("not_in_tree",)
    ),
}
# The groups that place a heading in the tree. The other two are shown only if they have members.
MAIN_REMOVAL_GROUPS = ("too_broad", "too_narrow", "related", "unrelated")

# How a final major topic was missed (Roy 2012, Figure 6), in order of precedence.
MISS_KINDS = {
    "not_in_tree": ("Not in the tree", "it is not in the MeSH tree"),
    "one_level_down": ("One level down", "its child was suggested"),
    "one_level_up": ("One level up", "its parent was suggested"),
    "same_branch": ("Same tree branch", "a heading further above or under it was suggested"),
    "missed_completely": ("Missed completely", "nothing above or under it was suggested"),
}

# The per-citation counters: one for each deletion reason and tree level, then each kind of miss.
DELETED_COUNTERS = {
    reason: [f"{reason}_{level}" for level in (1, 2, 3)] if "_more_" in reason else [reason]
    for reason in DELETION_REASONS
}
REMOVAL_GROUP_COUNTERS = {
    key: [counter for reason in group.reasons for counter in DELETED_COUNTERS[reason]]
    for key, group in REMOVAL_GROUPS.items()
}
# The groups of several reasons. Reasons on one citation are correlated, so each needs its own sum
# of squares.
COMPOSITE_GROUPS = [key for key, group in REMOVAL_GROUPS.items() if len(group.reasons) > 1]
MISSED_COUNTERS = {kind: f"major_{kind}" for kind in MISS_KINDS}
COUNTERS = [
    *(counter for counters in DELETED_COUNTERS.values() for counter in counters),
    *MISSED_COUNTERS.values(),
]

# Two partitions, of the deleted headings and of the missed major topics: the counters of each part.
PARTITIONS = [DELETED_COUNTERS, {counter: [counter] for counter in MISSED_COUNTERS.values()}]
# The sums over citations, in the order in which `Rollup.counters` stores them. The interval of a
# part's share needs the square of its count, and the product of its count and the partition's.
# Sums that 0.1.0 stored lack the keys of COMPOSITE_GROUPS, and updates do not add them.
REASON_SUM_KEYS = [
    *COUNTERS,
    *(
        f"{name}_{moment}"
        for whole in PARTITIONS
        for name in whole
        for moment in ("square", "product")
    ),
    *(f"{group}_square" for group in COMPOSITE_GROUPS),
]

CATEGORIES = {
    "A": "Anatomy",
    "B": "Organisms",
    "C": "Diseases",
    "D": "Chemicals and Drugs",
    "E": "Analytical, Diagnostic and Therapeutic Techniques, and Equipment",
    "F": "Psychiatry and Psychology",
    "G": "Phenomena and Processes",
    "H": "Disciplines and Occupations",
    "I": "Anthropology, Education, Sociology, and Social Phenomena",
    "J": "Technology, Industry, and Agriculture",
    "K": "Humanities",
    "L": "Information Science",
    "M": "Named Groups",
    "N": "Health Care",
    "V": "Publication Characteristics",
    "Z": "Geographicals",
}

# The properties by which citations can be filtered. `ComparedCitation.traits` stores one bit for
# each, so this order must not change.
TRAITS = [
    *COUNTERS,
    *(f"{level}_{change}" for level in LEVELS for change in ("removed", "added")),
    *(f"category_{letter}" for letter in CATEGORIES),
]

GROUPINGS = {
    "journal": "Journal",
    "issue": "Issue",
    "month": "Month",
    "batch": "Reference batch",
    "first_line_batch": "Suggested batch",
}
RECORD_GROUPINGS = ("journal", "issue", "month", "publication_type")  # of records in files
UNKNOWN_GROUP_NAMES = {
    "journal": "Journal not known",
    "issue": "Journal not known",
    "month": "Month not known",
}

NO_GROUP_NAME = "(none)"  # of the citations that lack a label or a publication type

# How a suggested heading was given.
NAME_KINDS = {
    "exact": "Id or preferred name",
    "synonym": "Synonym (entry term)",
    "invented": "Not in the vocabulary",
}

# Hooper's consistency of two human indexers (Funk and Reid 1983, as quoted by Névéol et al. 2007).
HUMAN_CONSISTENCY = {"heading": 0.482, "subheading": 0.487, "pair": 0.338}


def format_issue(year: int | None, volume: str, issue: str) -> str:
    """Return the issue in PubMed's citation format, such as "2011;5(3)"."""
    number = f"{volume[:40]}({issue[:40]})" if issue else volume[:40]
    return f"{year};{number}" if year and number else str(year or number)
