"""The arms that the stored citations allow, as starting points for a new study."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter

from django.db.models import Exists, OuterRef
from more_itertools import map_reduce

from mtifl_eval.citations import queries
from mtifl_eval.citations.models import TermSet
from mtifl_eval.citations.selection import Selection
from surveys.rating.design import MAX_ARMS

MAX_PRESETS_PER_KIND = 2
# Other methods follow these, largest first.
_METHOD_ORDER = ("Manual", "Automated", "Curated")


@dataclass(frozen=True)
class ArmPreset:
    label: str
    selections: list[Selection]  # the first is the reference arm; a form uses at least two
    is_paired: bool = False


def list_arm_presets() -> list[ArmPreset]:
    """Return presets by indexing method, by source and by spreadsheet label, in that order."""
    if not (reference := _get_reference_source()):
        return []
    return [
        *_generate_method_presets(reference),
        *_list_source_presets(reference)[:MAX_PRESETS_PER_KIND],
        *_list_label_presets()[:MAX_PRESETS_PER_KIND],
    ]


def choose_preset(presets: list[ArmPreset], label: str | None, prefers_paired: bool) -> ArmPreset:
    """Return the preset with `label`, or else the first of the preferred kind."""
    # An arm with no source would mix the terms of several sources.
    fallback = ArmPreset("", [Selection(source=_get_reference_source())])
    return min(
        presets,
        key=lambda preset: (preset.label != label, prefers_paired and not preset.is_paired),
        default=fallback,
    )


def _get_reference_source() -> str:
    names = [source.name for source in queries.get_final_sources() or queries.get_used_sources()]
    return "MEDLINE" if "MEDLINE" in names else next(iter(names), "")


def _generate_method_presets(source: str) -> Iterator[ArmPreset]:
    counts: Counter[str] = Counter()
    files = queries.get_imported_files().filter(source__name=source)
    for file_counts in files.values_list("methods", flat=True):
        counts.update(file_counts)
    methods = [method for method in _METHOD_ORDER if counts[method]]
    methods += [method for method, _ in counts.most_common() if method not in ("", *methods)]
    if methods[:2] == ["Automated", "Curated"]:  # the reference is the arm that people checked
        methods[:2] = ["Curated", "Automated"]
    for other in methods[1 : 1 + MAX_PRESETS_PER_KIND]:
        ordered = dict.fromkeys([methods[0], other, *methods])
        selections = [Selection(source=source, methods=(method,)) for method in ordered]
        yield ArmPreset(f"{methods[0]} against {other}", selections)


def _list_paired_sources(reference: str) -> list[str]:
    """Return the sources that share a citation with `reference`, those of suggested terms first."""
    term_sets = TermSet.objects.all()
    reference_sets = term_sets.filter(source__name=reference, citation=OuterRef("citation"))
    sources = dict.fromkeys([*queries.get_machine_sources(), *queries.get_used_sources()])
    return [
        source.name
        for source in sources
        if source.name != reference
        and term_sets.filter(Exists(reference_sets), source=source).exists()
    ]


def _list_source_presets(reference: str) -> list[ArmPreset]:
    others = queries.cache_until_next_batch(
        "paired-sources", lambda: _list_paired_sources(reference)
    )
    return [
        ArmPreset(
            f"{reference} against {other}",
            [Selection(source=name) for name in dict.fromkeys([reference, other, *others])],
            is_paired=True,
        )
        for other in others
    ]


def _list_label_presets() -> list[ArmPreset]:
    labels_by_name = map_reduce(queries.list_used_labels(), itemgetter(0))
    return [
        ArmPreset(f"By {name}", [Selection(labels=(label,)) for label in labels])
        for name, labels in labels_by_name.items()
        if 2 <= len(labels) <= MAX_ARMS
    ]
