"""Defines a comparison by its sides, sample, release and options. Each is stored once."""

from collections.abc import Sequence
from hashlib import sha256

import msgspec
from msgspec.structs import replace

from metrics.comparisons.models import Comparison, TrainingFrequencies, build_curation_sides
from metrics.comparisons.references import resolve_source
from metrics.scoring.options import DEFAULT_SCORING_OPTIONS, ScoringOptions
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.models import decode_terms
from mtifl_eval.citations.selection import Selection, select_all_snapshots
from mtifl_eval.core.errors import UserError
from mtifl_eval.mesh.models import Release
from surveys.sampling.models import Sample

MAX_INSPECTED_TERM_SETS = 2_000


def get_or_create_comparison(
    first_line: Selection,
    final: Selection,
    *,
    name: str = "",
    sample: Sample | None = None,
    auto_update: bool = False,
    release: Release | None = None,
    options: ScoringOptions = DEFAULT_SCORING_OPTIONS,
    frequencies: TrainingFrequencies | None = None,
    user: User | None = None,
) -> tuple[Comparison, bool]:
    """Return (comparison, is_new). With no `release`, it always uses the current one."""
    final = resolve_source(final)
    first_line, final = (
        _merge_citation_filters(first_line, final),
        _merge_citation_filters(final, first_line),
    )
    if first_line == final:
        raise UserError(
            "Both sides are the same term sets; choose two sources, or narrow one source by "
            "batch, indexing method or snapshot.",
            code="identical_sides",
        )
    identity = compute_identity(first_line, final, sample, release, options, frequencies)
    if existing := Comparison.objects.filter(identity=identity).first():
        return existing, False
    if options.threshold is not None:
        _require_scores(first_line)
    if not name:
        name = f"{first_line.describe()} against {final.describe()}"
        if (first_line, final) == build_curation_sides(final.source):
            name = f"{final.source}: Automated against Curated"
        name += f" ({sample})" if sample else ""
        name += f", {release}" if release else ""
        name += "".join(f", {text}" for text in list_option_labels(options))
        name += f", weighted by {frequencies}" if frequencies else ""
    return Comparison.objects.get_or_create(
        identity=identity,
        defaults={
            "name": name[:200],
            "first_line": first_line.to_json(),
            "final": final.to_json(),
            "sample": sample,
            "auto_update": auto_update,
            "release": release,
            "keeps_release": release is not None,
            "scoring_options": _omit_default_options(options),
            "frequencies": frequencies,
            "created_by": user,
        },
    )


def compute_identity(
    first_line: Selection,
    final: Selection,
    sample: Sample | None,
    release: Release | None,
    options: ScoringOptions,
    frequencies: TrainingFrequencies | None,
) -> str:
    definition: list[object] = [first_line, final, sample and sample.pk, release and release.pk]
    if (stored_options := _omit_default_options(options)) or frequencies:
        definition += [stored_options, frequencies and frequencies.digest]
    return sha256(msgspec.json.encode(definition)).hexdigest()


def _omit_default_options(options: ScoringOptions) -> dict[str, object]:
    """Defaults are omitted, so that a comparison stored by 0.1.0 keeps its identity."""
    fields = msgspec.structs.asdict(options).items()
    return {k: v for k, v in fields if v is not None and v is not False}


def list_option_labels(options: ScoringOptions) -> list[str]:
    labels = [
        "" if options.top_k is None else f"top {options.top_k}",
        "" if options.threshold is None else f"threshold {options.threshold:.9g}",
        "missing as empty" if options.missing_as_empty else "",
    ]
    return list(filter(None, labels))


def _require_scores(first_line: Selection) -> None:
    """Raise UserError if `first_line` has term sets, and none of the newest has a score."""
    term_sets = select_all_snapshots(first_line, includes_suggestions=True).order_by("-pk")
    texts = term_sets.values_list("data", flat=True)[:MAX_INSPECTED_TERM_SETS]
    headings = (heading for text in texts for heading in decode_terms(text).headings)
    if texts and all(heading.score is None for heading in headings):
        raise UserError(
            f"“{first_line.describe()}” has no scores to apply a threshold to.", code="no_scores"
        )


def get_system_names(comparisons: Sequence[Comparison]) -> list[str]:
    """Return unique names for the first lines: sources, else descriptions, else those with ids.

    Scoring options are part of the names, unless all `comparisons` have the same ones.
    """
    sides = [comparison.sides[0] for comparison in comparisons]
    labels = [list_option_labels(comparison.options) for comparison in comparisons]
    suffixes = [each if labels.count(each) < len(labels) else [] for each in labels]
    for prefixes in ([side.source for side in sides], [side.describe() for side in sides]):
        names = [", ".join([a, *b]) for a, b in zip(prefixes, suffixes, strict=True)]
        if all(prefixes) and len(set(names)) == len(names):
            return names
    return [
        f"{name} (comparison {comparison.pk})"
        for name, comparison in zip(names, comparisons, strict=True)
    ]


def _merge_citation_filters(side: Selection, other: Selection) -> Selection:
    """Copy journal and year filters from `other`: they select citations, so apply to both sides."""
    return replace(
        side,
        journals=side.journals or other.journals,
        year_from=side.year_from or other.year_from,
        year_to=side.year_to or other.year_to,
    )


def split_into_sides(side: Selection) -> tuple[Selection, Selection]:
    """Return the two sides for a comparison of `side` with itself.

    They are Automated and Curated if any record has been both, or else earliest and latest.
    """
    if not side.methods:
        automated = replace(side, methods=("Automated",), snapshot="latest")
        curated = replace(side, methods=("Curated",), snapshot="earliest")
        both = select_all_snapshots(curated).filter(
            citation__in=select_all_snapshots(automated).values("citation")
        )
        if both.exists():
            return automated, curated
    return replace(side, snapshot="earliest"), replace(side, snapshot="latest")
