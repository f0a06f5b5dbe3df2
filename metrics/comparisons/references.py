"""Which term sets may serve as the reference of a score, or as training labels.

Invariant: machine suggestions never do so silently. A reference is always one named source
(`resolve_source`), and one that holds a machine's output is labelled wherever it is used.
"""

from msgspec.structs import replace

from metrics.scoring.exclusions import format_machine_warning
from mtifl_eval.citations.queries import (
    get_corrected_sources,
    get_imported_files,
    get_machine_sources,
    get_used_sources,
)
from mtifl_eval.citations.selection import Selection, select_all_snapshots
from mtifl_eval.core.errors import UserError


def list_reference_sources() -> list[str]:
    """Return the names of the sources in use that hold neither machine output nor corrections."""
    sources = get_used_sources().exclude(pk__in=get_machine_sources() | get_corrected_sources())
    return [source.name for source in sources]


def resolve_source(selection: Selection) -> Selection:
    """Return `selection` with a source. An empty one becomes the only reference that matches.

    With no source, a selection takes each citation's latest term set from any of them.
    """
    if selection.source:
        return selection
    candidates = [replace(selection, source=name) for name in list_reference_sources()]
    if len(candidates) > 1:
        candidates = [
            candidate for candidate in candidates if select_all_snapshots(candidate).exists()
        ]
    if not candidates:
        raise UserError(
            "No reference source has these citations; choose a source by name.",
            code="reference_source_required",
        )
    if len(candidates) > 1:
        names = " and ".join(f"“{candidate.source}”" for candidate in candidates)
        raise UserError(
            f"These citations are indexed in {names}; choose one source by name.",
            code="reference_source_required",
        )
    return candidates[0]


def get_reference_warning(reference: Selection) -> str:
    """Return a warning if `reference` takes term sets from a machine source, or else ""."""
    sources = get_machine_sources()
    if reference.source:
        if sources.filter(name__iexact=reference.source).exists():
            return format_machine_warning(f"“{reference.source}”")
    elif names := [f"“{source}”" for source in sources.filter(is_model=False)]:
        # Only release 0.1.0 stored a reference with no source.
        return (
            f"No source was named, so the suggestions of {' or '.join(names)} may have served as "
            "the reference. Repeat this with a named source."
        )
    return ""


def can_include_automated(reference: Selection) -> bool:
    """Return whether `reference` can select records whose indexing method is Automated."""
    if reference.methods and "Automated" not in reference.methods:
        return False
    files = get_imported_files().filter(source__name__iexact=reference.source)
    return files.filter(methods__has_key="Automated").exists()
