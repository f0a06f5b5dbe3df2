"""Selects a study's citations and copies the text and terms that raters will see. Read-only."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations

import msgspec
from django.db.models import Count, QuerySet
from more_itertools import chunked

from mtifl_eval.citations.difference import collect_heading_aliases
from mtifl_eval.citations.formats.records import Terms
from mtifl_eval.citations.models import TermSet, decode_terms
from mtifl_eval.citations.renames import (
    DatedPair,
    VocabularyRequiredError,
    require_comparable_names,
)
from mtifl_eval.citations.selection import Selection, select_term_sets
from mtifl_eval.core import bulk_sql
from mtifl_eval.core.errors import UserError
from mtifl_eval.mesh.queries import get_current_check_tags, load_current_vocabulary
from mtifl_eval.mesh.resolution import TermNameNormalizer
from mtifl_eval.mesh.vocabulary import Vocabulary
from surveys.rating.models import Item
from surveys.rating.presentation import find_lacking_details, normalize_abstract, normalize_terms
from surveys.rating.truncation import Truncation, plan_truncations
from surveys.sampling.actions import check_sample_size, describe_excluded_pmids
from surveys.sampling.draw import (
    CandidateCitation,
    DrawResult,
    SamplingPlan,
    draw_citations,
    draw_disjoint_samples,
    partition_pools,
)
from surveys.sampling.models import Sample
from surveys.sampling.queries import list_missing_journals, load_candidates

# Whether an arm lacks a detail is determined from its items and up to this many more term sets.
DETAIL_SAMPLE_SIZE = 200


@dataclass
class ItemSet:
    items: list[list[Item]]  # unsaved, for each arm
    lacking: list[list[str]]
    notes: list[str]
    truncations: list[Truncation]  # applied only if `truncates_lists` was true
    eligible_count: int | None = None  # the citations from which `select_items` chose


def select_items(
    arms: Sequence[tuple[str, Selection]],
    citations: SamplingPlan | Sample | Sequence[int],
    *,
    paired: bool,
    seed: int,
    truncates_lists: bool,
) -> ItemSet:
    if isinstance(citations, Sample):
        citations = list(citations.members.order_by("citation").values_list("citation", flat=True))
    if isinstance(citations, SamplingPlan):
        plan, pmids = replace(citations, seed=seed), None
        check_sample_size(plan.size * (1 if paired else len(arms)))
    else:
        plan, pmids = None, list(citations)
        check_sample_size(len(pmids))

    pools = []
    for name, selection in arms:
        term_sets = filter_ratable(select_term_sets(selection))
        if pmids is not None:
            term_sets = term_sets.filter(citation__in=pmids)
        pools.append(load_candidates(term_sets))
        if not pools[-1]:
            scope = "" if pmids is None else " in this sample"
            raise UserError(
                f"No citation{scope} with a title and terms fits the arm “{name}”.",
                code="empty_arm",
            )
        if missing := list_missing_journals(selection.journals, pools[-1]):
            raise UserError(
                f"The arm “{name}” has no citation from: {missing}. Untick that, or widen the arm.",
                code="journal_without_citations",
            )

    if paired:
        journal_ids = [j for _, each in arms for j in each.journals]
        eligible, notes = _list_paired_candidates(pools, journal_ids)
        result = draw_citations(eligible, plan) if plan else DrawResult(eligible)
        chosen, notes = [result.chosen for _ in pools], notes + result.notes
    elif plan:
        draws = list(zip(arms, draw_disjoint_samples(pools, plan), strict=True))
        chosen = [result.chosen for _, result in draws]
        notes = [f"{name}: {note}" for (name, _), result in draws for note in result.notes]
    else:
        chosen, notes = partition_pools(pools, seed), []
    used = {candidate.pmid for arm in chosen for candidate in arm}
    if unused := [pmid for pmid in pmids or () if pmid not in used]:
        notes.append(describe_excluded_pmids(unused, "not in every arm" if paired else "in no arm"))
    item_set = build_items(
        [[pool[c] for c in arm] for pool, arm in zip(pools, chosen, strict=True)],
        [sorted(pool.values())[:: len(pool) // DETAIL_SAMPLE_SIZE + 1] for pool in pools],
        seed=seed,
        truncates_lists=truncates_lists,
        paired=paired,
    )
    for (name, selection), items in zip(arms, item_set.items, strict=True):
        if not items:
            raise UserError(
                f"The arm “{name}” has no citation that another arm did not take.", code="empty_arm"
            )
        if undrawn := set(selection.journals) - {item.journal_id for item in items}:
            notes.append(
                f"{name}: the sample has no citation from {len(undrawn):,} of the "
                f"{len(selection.journals):,} journals that were ticked."
            )
    item_set.notes[:0] = notes
    item_set.eligible_count = len(eligible if paired else set().union(*pools))
    return item_set


def filter_ratable(term_sets: QuerySet[TermSet]) -> QuerySet[TermSet]:
    """Exclude citations with no title: terms can be imported before their citation's text."""
    return term_sets.exclude(citation__title="")


def count_by_journal(selection: Selection, journal_ids: Sequence[int]) -> dict[int, int]:
    """Return how many citations `selection` offers to a study from each of `journal_ids`."""
    term_sets = filter_ratable(select_term_sets(selection))
    term_sets = term_sets.filter(citation__journal__in=journal_ids)
    return dict(term_sets.order_by().values_list("citation__journal").annotate(Count("pk")))


def _list_paired_candidates(
    pools: list[dict[CandidateCitation, int]], journal_ids: list[int]
) -> tuple[list[CandidateCitation], list[str]]:
    """Return the citations with a different term set in each pool, and notes on the others."""
    shared = [c for c in pools[0] if all(c in pool for pool in pools)]
    if not shared:
        raise UserError(
            "A paired design needs citations that are in every arm, and there are none.",
            code="no_paired_citations",
        )
    # If a citation has one snapshot, the earliest and the latest are the same term set.
    distinct = [c for c in shared if len({pool[c] for pool in pools}) == len(pools)]
    if not distinct:
        raise UserError(
            "Two arms select the very same term sets. Give them different sources.",
            code="identical_term_sets",
        )
    if missing := list_missing_journals(journal_ids, shared):
        raise UserError(
            f"No citation is in every arm from: {missing}. Untick that.", code="unpaired_journal"
        )
    notes = []
    if count := len(shared) - len(distinct):
        notes.append(f"Citations left out because two arms select the same term set: {count:,}.")
    return distinct, notes


def build_items(
    arms: Sequence[Sequence[int]],
    detail_samples: Sequence[Sequence[int]],
    *,
    seed: int = 0,
    truncates_lists: bool = False,
    paired: bool = False,
) -> ItemSet:
    """Build an unsaved `Item` for each term set id in `arms`.

    `detail_samples` has more term set ids for each arm, used only to find the details that it
    lacks. If `paired`, the arms list the same PMIDs in the same order.
    """
    rows = _load_items({pk for arm in (*arms, *detail_samples) for pk in arm})
    vocabulary = load_current_vocabulary()
    ordered_terms = (rows[pk][0] for pk in sorted(rows))  # the same order on both databases
    term_lists = (each for terms in ordered_terms for each in (terms.headings, terms.scrs))
    normalizer = TermNameNormalizer(chain.from_iterable(term_lists), vocabulary)
    truncations = []
    if len(arms) > 1 and all(arms):
        lists = [[rows[pk][0] for pk in arm] for arm in arms]
        truncations = plan_truncations(lists, get_current_check_tags(), seed)
    for truncation in truncations if truncates_lists else ():
        for pk, terms in zip(arms[truncation.arm], truncation.lists, strict=True):
            rows[pk] = terms, rows[pk][1]
    unnamed = set()
    for pk in {pk for arm in arms for pk in arm}:
        terms, item = rows[pk]
        if (normalized := normalize_terms(terms, normalizer)) is None:
            unnamed.add(item.citation_id)
        item.terms = msgspec.json.encode(normalized).decode()
    if unnamed and not vocabulary:
        raise VocabularyRequiredError(
            "Some terms have an id and no name, which would reveal their arm"
        )
    if paired:
        _require_comparable_arms(arms, rows, vocabulary)
    lacking = find_lacking_details(
        [
            [(rows[pk][0], bool(rows[pk][1].abstract)) for pk in {*arm, *detail_sample}]
            for arm, detail_sample in zip(arms, detail_samples, strict=True)
        ]
    )
    items = [[rows[pk][1] for pk in arm if rows[pk][1].citation_id not in unnamed] for arm in arms]
    note = describe_excluded_pmids(sorted(unnamed), "with a term id that has no name")
    return ItemSet(items, lacking, [note] if unnamed else [], truncations)


def _require_comparable_arms(
    arms: Sequence[Sequence[int]],
    rows: Mapping[int, tuple[Terms, Item]],
    vocabulary: Vocabulary | None,
) -> None:
    """A heading under its former name would identify the older arm, and could be rated as wrong."""
    term_sets = TermSet.objects.filter(
        pk__in=bulk_sql.build_id_list_sql([pk for arm in arms for pk in arm])
    )
    dates = dict(term_sets.values_list("pk", "date"))
    pairs = (
        DatedPair(
            rows[one][1].citation_id, rows[one][0], rows[other][0], dates.get(one), dates.get(other)
        )
        for arm_pair in combinations(arms, 2)
        for one, other in zip(*arm_pair, strict=True)
    )
    require_comparable_names(
        pairs, vocabulary, collect_heading_aliases(terms for terms, _ in rows.values())
    )


def _load_items(ids: Iterable[int]) -> dict[int, tuple[Terms, Item]]:
    loaded = {}
    for chunk in chunked(sorted(ids), 5000):
        rows = TermSet.objects.filter(pk__in=chunk).values_list(
            "pk", "data", "citation", "citation__journal", "citation__title", "citation__abstract"
        )
        for pk, data, pmid, journal, title, abstract in rows:
            item = Item(
                term_set_id=pk,
                citation_id=pmid,
                journal_id=journal,
                title=" ".join(title.split()),
                abstract=normalize_abstract(abstract),
            )
            loaded[pk] = decode_terms(data), item
    return loaded
