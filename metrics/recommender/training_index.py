"""Indexes and statistics of the training citations, from which any one can be excluded."""

from collections.abc import Iterable
from functools import cached_property
from operator import attrgetter

import msgspec
import numpy as np
from scipy.sparse import csr_array, hstack, vstack

from metrics.recommender.arrays import (
    Array,
    build_matrix,
    count_per_column,
    find_largest_counts,
    get_row_indices,
    get_values,
    narrow_values,
    normalize_rows,
    replace_values,
)
from metrics.recommender.associations import AssociationIndex, AssociationMatches
from metrics.recommender.labels import CATEGORIES, TrainingLabels
from metrics.recommender.linear import InputEncoder, Ridge
from metrics.recommender.matching import PhraseIndex
from metrics.recommender.neighbors import WordIndex
from metrics.recommender.text_features import TextFeatures
from mtifl_eval.mesh.check_tags import DEFAULT_CHECK_TAGS

MAX_LINEAR_HEADINGS = 3000
MAX_LINEAR_SUBHEADINGS = 300
PERIOD_YEARS = 6


class TrainingIndex(msgspec.Struct, dict=True):
    labels: TrainingLabels = msgspec.field(name="indexing")
    words: WordIndex
    phrases: PhraseIndex
    associations: list[AssociationIndex]  # for stems, bigrams and mentions
    encoder: InputEncoder
    ridge: Ridge
    linear_headings: Array  # the regression's target headings, most frequent first
    # Its other targets: subheadings on a heading of each category, then on any heading.
    linear_subheadings: Array = msgspec.field(name="linear_aspects")
    matched_phrases: csr_array = msgspec.field(name="found")  # citation × phrase
    confirmed_phrases: csr_array = msgspec.field(name="confirmed")  # those with an assigned heading
    mentioned_headings: csr_array = msgspec.field(name="mentioned")  # citation × heading
    journal: Array
    year: Array

    @classmethod
    def build(
        cls, labels: TrainingLabels, phrases: PhraseIndex, chunks: Iterable[TextFeatures]
    ) -> "TrainingIndex":
        get_fields = attrgetter(
            "counts", "bigrams", "mentions", "phrases", "context", "journal", "year"
        )
        *blocks, journals, years = zip(*map(get_fields, chunks), strict=True)
        counts, bigrams, mentions, matched, context = (vstack(each, "csr") for each in blocks)
        headings = labels.headings
        by_category = labels.group_pairs(labels.category, len(CATEGORIES) + 1)
        subheadings = hstack([by_category, labels.group_pairs(0 * labels.category, 1)], "csr")
        linear_headings = find_largest_counts(count_per_column(headings), MAX_LINEAR_HEADINGS)
        subheading_counts = count_per_column(subheadings)
        linear_subheadings = find_largest_counts(subheading_counts, MAX_LINEAR_SUBHEADINGS)
        targets = hstack([headings[:, linear_headings], subheadings[:, linear_subheadings]], "csr")
        encoder = InputEncoder.fit(counts, mentions, context)
        assigned = get_values(headings, get_row_indices(matched), phrases.heading[matched.indices])
        confirmed = replace_values(matched, assigned)
        confirmed.eliminate_zeros()
        cues = counts, bigrams, mentions
        return cls(
            labels=labels,
            words=WordIndex.build(counts),
            phrases=phrases,
            associations=[AssociationIndex.build(each, headings) for each in cues],
            encoder=encoder,
            ridge=Ridge.fit(encoder.encode(counts, mentions, context), targets),
            linear_headings=linear_headings,
            linear_subheadings=linear_subheadings,
            matched_phrases=narrow_values(matched),
            confirmed_phrases=narrow_values(confirmed),
            mentioned_headings=narrow_values(replace_values(mentions, 1)),
            journal=np.concatenate(journals),
            year=np.concatenate(years),
        )

    @cached_property
    def _indices_by_name(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.labels.names)}

    def find_check_tags(self, ids: Iterable[str]) -> list[int]:
        """Return the heading indices of the check tags `ids`.

        They are matched by name, because a vocabulary from an mtrees file has no ids.
        """
        names = (DEFAULT_CHECK_TAGS[id] for id in ids)
        return [self._indices_by_name[name] for name in names if name in self._indices_by_name]

    @cached_property
    def matrices(self) -> dict[str, csr_array]:
        """Indicator matrices with a row for each training citation, by name."""
        return {
            "assigned": self.labels.headings,
            "major": self.labels.majors,
            "pairs": self.labels.pairs,
            "matched": self.matched_phrases,
            "confirmed": self.confirmed_phrases,
            "mentioned": self.mentioned_headings,
            "agreed": self.mentioned_headings * self.labels.headings,
        }

    @cached_property
    def _column_counts(self) -> dict[str, Array]:
        return {name: count_per_column(matrix) for name, matrix in self.matrices.items()}

    def count_citations(self, matrix_name: str, own_rows: Array, columns: Array) -> Array:
        """Count the training citations that have each of `columns`, excluding `own_rows`."""
        own_counts = get_values(self.matrices[matrix_name], own_rows, columns)
        return self._column_counts[matrix_name][columns] - own_counts

    def has_linear_score(self, own_rows: Array, headings: Array) -> Array:
        """Return whether each of `headings` would be a regression target without `own_rows`.

        Without this test, the presence of a score for a rare heading would leak that the citation
        has it.
        """
        is_full = len(self.linear_headings) == MAX_LINEAR_HEADINGS
        min_count = self._column_counts["assigned"][self.linear_headings[-1]] if is_full else 0
        return self.count_citations("assigned", own_rows, headings) > min_count

    def find_associations(self, texts: TextFeatures, own_rows: Array) -> list[AssociationMatches]:
        cues = texts.counts, texts.bigrams, texts.mentions
        heading_counts = self._column_counts["assigned"]
        return [
            index.find_associations(counts, own_rows, self.labels.headings, heading_counts)
            for index, counts in zip(self.associations, cues, strict=True)
        ]

    @cached_property
    def _periods(self) -> tuple[Array, Array, Array]:
        """The distinct periods, their citation counts, and the period × heading counts."""
        periods, indices = np.unique(self.year // PERIOD_YEARS, return_inverse=True)
        members = build_matrix(indices, np.arange(len(indices)), (len(periods), len(indices)))
        return periods, np.bincount(indices), (members @ self.labels.headings).toarray()

    def compute_period_lift(self, own_rows: Array, year: Array, headings: Array) -> Array:
        """Return log(observed / expected count) of `headings` in the period nearest to `year`.

        This models changes in MeSH and in indexing practice. It is 0 where `year` is unknown.
        """
        periods, sizes, assigned = self._periods
        period = np.abs(periods - year[:, None] // PERIOD_YEARS).argmin(axis=1)
        in_period = (own_rows >= 0) & (self.year[own_rows] // PERIOD_YEARS == periods[period])
        excluded_rows = np.where(in_period, own_rows, -1)[:, None]
        own_count = get_values(self.labels.headings, excluded_rows, headings)
        fraction = ((sizes[period] - in_period) / (len(self.year) - (own_rows >= 0)))[:, None]
        expected = self.count_citations("assigned", own_rows[:, None], headings) * fraction
        lift = np.log((assigned[period[:, None], headings] - own_count + 1) / (expected + 1))
        return lift * (year > 0)[:, None]

    @cached_property
    def topic_weights(self) -> Array:
        """The IDF of each heading, or 0 for very frequent headings such as check tags."""
        fraction = (self._column_counts["assigned"] + 1) / len(self.year)
        return np.where(fraction < max(0.05, 100 / len(self.year)), np.log(1 + 1 / fraction), 0)

    @cached_property
    def topic_postings(self) -> csr_array:
        headings = self.labels.headings
        weighted = replace_values(headings, self.topic_weights[headings.indices])
        return normalize_rows(weighted).T.tocsr()
