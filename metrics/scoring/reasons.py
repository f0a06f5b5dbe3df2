"""Why headings were deleted and how major topics were missed (Roy 2012, Table 5 and Figure 6)."""

from typing import NamedTuple

import numpy as np

from metrics.scoring.heading_encoder import HeadingEncoder
from metrics.scoring.names import COUNTERS
from metrics.scoring.sets import IntArray, TermSets, find_run_starts

NO_RELATIVE = 1_000  # a distance greater than the depth of any tree
_get_index = COUNTERS.index


class NearestRelatives(NamedTuple):
    """For each member of a TermSets: the distance to its nearest relative, and that one's code."""

    steps: IntArray  # NO_RELATIVE where there is none
    code: IntArray


class ExplainedHeadings(NamedTuple):
    headings: TermSets
    counter: IntArray  # indexes into COUNTERS
    relative: IntArray  # the code of the ancestor or descendant that determined the reason, or -1


def classify_deleted(
    encoder: HeadingEncoder,
    citation_count: int,
    deleted: TermSets,
    added: TermSets,
    retained: TermSets,
) -> ExplainedHeadings:
    """Return the first reason that applies to each deleted heading. No check tag is a relative."""
    added, retained = exclude_check_tags(encoder, added), exclude_check_tags(encoder, retained)
    category_bits = encoder.categories[deleted.codes]
    rules: list[tuple] = [
        (encoder.is_check_tag[deleted.codes], _get_index("check_tag"), -1),
        (category_bits == 0, _get_index("not_in_tree"), -1),
    ]
    sides = {"not_matched": added, "matched": retained}
    for side, others in sides.items():
        above, under = _find_relatives(encoder, deleted, others)
        for direction, (steps, code) in (("specific", above), ("general", under)):
            counter = _get_index(f"{side}_more_{direction}_1") + np.minimum(steps, 3) - 1
            rules.append((steps < NO_RELATIVE, counter, code))
    for side, others in sides.items():
        shared = category_bits & combine_categories(encoder, citation_count, others)[deleted.rows]
        rules.append((shared > 0, _get_index(f"{side}_same_category"), -1))
    return _apply_first_matching_rule(deleted, rules, "out_of_the_ballpark")


def classify_missed(
    encoder: HeadingEncoder, missed: TermSets, suggested: TermSets
) -> ExplainedHeadings:
    above, under = _find_relatives(encoder, missed, exclude_check_tags(encoder, suggested))
    nearer = np.where(under.steps <= above.steps, under.code, above.code)
    rules = [
        (encoder.categories[missed.codes] == 0, _get_index("major_not_in_tree"), -1),
        (under.steps == 1, _get_index("major_one_level_down"), under.code),
        (above.steps == 1, _get_index("major_one_level_up"), above.code),
        (nearer >= 0, _get_index("major_same_branch"), nearer),
    ]
    return _apply_first_matching_rule(missed, rules, "major_missed_completely")


def find_swaps(
    encoder: HeadingEncoder, citation_count: int, deleted: ExplainedHeadings, added: TermSets
) -> tuple[TermSets, IntArray]:
    """Return the deleted headings that an added heading replaced, and the replacements' codes.

    The replacement is the nearest added ancestor or descendant. If there is none, and the citation
    has exactly one deleted and one added heading other than check tags, it is the added one.
    """
    first = _get_index("not_matched_more_specific_1")
    last = _get_index("not_matched_more_general_3")
    partner = np.where((deleted.counter >= first) & (deleted.counter <= last), deleted.relative, -1)
    sole_added, added = np.full(citation_count, -1), exclude_check_tags(encoder, added)
    sole_added[added.rows] = added.codes
    for changed in (added, exclude_check_tags(encoder, deleted.headings)):
        sole_added[changed.count_by_row(citation_count) != 1] = -1
    is_unmatched = (partner < 0) & ~encoder.is_check_tag[deleted.headings.codes]
    partner = np.where(is_unmatched, sole_added[deleted.headings.rows], partner)
    return deleted.headings.filter(partner >= 0), partner[partner >= 0]


def exclude_check_tags(encoder: HeadingEncoder, sets: TermSets) -> TermSets:
    return sets.filter(~encoder.is_check_tag[sets.codes])


def combine_categories(encoder: HeadingEncoder, citation_count: int, sets: TermSets) -> IntArray:
    """Return for each citation the union of its headings' category bits."""
    bits = np.zeros(citation_count, np.int64)
    np.bitwise_or.at(bits, sets.rows, encoder.categories[sets.codes])
    return bits


def _find_relatives(
    encoder: HeadingEncoder, sets: TermSets, others: TermSets
) -> tuple[NearestRelatives, NearestRelatives]:
    """Return for each member of `sets` its nearest ancestor and descendant in `others`."""

    def select_nearest(indexes: IntArray, steps: IntArray, codes: IntArray) -> NearestRelatives:
        # Ties are broken by key, because codes depend on the order of the input.
        keys = np.array([encoder.keys[code] for code in codes.tolist()], str)
        order = np.lexsort((keys, steps, indexes))
        best = order[find_run_starts(indexes[order])]
        nearest = NearestRelatives(np.full(len(sets), NO_RELATIVE), np.full(len(sets), -1))
        nearest.steps[indexes[best]], nearest.code[indexes[best]] = steps[best], codes[best]
        return nearest

    origins, indexes, steps = encoder.ancestors.find_ancestors(sets, others)
    above = select_nearest(origins, steps, others.codes[indexes])
    origins, indexes, steps = encoder.ancestors.find_ancestors(others, sets)
    return above, select_nearest(indexes, steps, others.codes[origins])


def _apply_first_matching_rule(headings: TermSets, rules: list, default: str) -> ExplainedHeadings:
    conditions, counters, relatives = zip(*rules, strict=True)
    counter = np.select(conditions, counters, _get_index(default))
    return ExplainedHeadings(headings, counter, np.select(conditions, relatives, -1))
