"""Rebuilds HeadingMatches from stored marks, which is much faster than scoring again."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from more_itertools import chunked

from metrics.comparisons import marks
from metrics.scoring.heading_encoder import HeadingEncoder
from metrics.scoring.matches import HeadingMatches, MatchCollector
from metrics.scoring.scorer import CHUNK_SIZE
from metrics.scoring.sets import CodeTable, TermSets, to_int_array


def decode_matches(encoder: HeadingEncoder, rows: Iterable[tuple[Any, str]]) -> HeadingMatches:
    """`rows` has each citation's id and `ComparedCitation.marks`."""
    collector, tokens, ids = MatchCollector(encoder), CodeTable(), []
    codes = kinds = np.zeros(0, np.int64)  # by token: its heading, and its index in marks.PREFIXES
    for chunk in chunked(rows, CHUNK_SIZE):
        ids += [id for id, _ in chunk]
        token_lists = [marks.split_heading_marks(text) for _, text in chunk]
        indexes = tokens.encode(token for each in token_lists for token in each)
        new_tokens = list(tokens)[len(codes) :]
        codes = np.append(codes, encoder.encode(token[1:] for token in new_tokens))
        kinds = np.append(
            kinds, to_int_array(marks.PREFIXES.index(token[0]) for token in new_tokens)
        )
        row_indexes = np.repeat(np.arange(len(chunk)), to_int_array(map(len, token_lists)))
        kind, code = kinds[indexes], codes[indexes]
        masks = kind != 2, kind != 1, kind == 0
        collector.add(len(chunk), [TermSets.from_codes(row_indexes[m], code[m]) for m in masks])
    return collector.build_matches(ids)
