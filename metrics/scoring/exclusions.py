"""The rule that decides whether a PMID is scored, for both files and stored term sets."""

from collections.abc import Mapping

from mtifl_eval.core.errors import UserError
from mtifl_eval.reporting.numbers import Format, format_value

EXCLUSION_REASONS = {
    "first_line_only": "with suggested terms and no reference",
    "final_only": "with a reference and no suggested terms",
    "not_indexed": "whose reference has no heading",
    "not_curated": "not yet curated",
    "one_term_set": "with one term set for both sides",
}


def find_exclusion_reason(
    has_first_line: bool,
    final_heading_count: int | None,
    *,
    is_same: bool = False,
    is_curation: bool = False,
) -> str:
    """Return the key in EXCLUSION_REASONS that applies to a PMID, or "" if it is scored.

    `final_heading_count` is None if the final side has no record. `is_same` means that both sides
    are one stored term set, and `is_curation` that Automated is compared with Curated.
    """
    if final_heading_count is None:
        return "not_curated" if is_curation else "first_line_only"
    if not final_heading_count:
        return "not_indexed"
    if not has_first_line:
        return "final_only"
    return "one_term_set" if is_same else ""


def build_no_citations_error(
    left_out: Mapping[str, int], first: object, final: object
) -> UserError:
    """`left_out` has citation counts by reason. `first` and `final` name the two sides."""
    counts = ((left_out.get(reason), text) for reason, text in EXCLUSION_REASONS.items())
    causes = "; ".join(f"{count:,} {text}" for count, text in counts if count)
    return UserError(
        f"No citation has terms in both {first} and {final} ({causes or 'neither has any terms'}).",
        code="no_shared_citations",
    )


def format_machine_warning(name: object) -> str:
    return f"{name} holds a machine's suggestions, which serve here as the reference."


def describe_union_difference(difference: float | None) -> str:
    if difference is None:
        return ""
    return (
        "On the citations that either covers, with skipped ones scored as empty, the difference in "
        f"F1 is {format_value(difference, Format.POINTS)} points."
    )
