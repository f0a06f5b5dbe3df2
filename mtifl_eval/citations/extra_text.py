"""Author keywords and original titles, which are searched and exported but never shown to raters.

They are stored on each record's Entry and not in its CitationText. They therefore create no text
version, do not make a record count as revised, and are deleted with their batch.
"""

from collections.abc import Collection
from typing import NamedTuple

from mtifl_eval.citations.formats.ordering import get_rank_version
from mtifl_eval.citations.importing.history import load_events, load_texts
from mtifl_eval.citations.models import Batch, Entry
from mtifl_eval.citations.rows import KEYWORD_SEPARATOR
from mtifl_eval.core.bulk_sql import filter_by_ids


class ExtraText(NamedTuple):
    keywords: tuple[str, ...] = ()
    original_title: str = ""


NO_EXTRA_TEXT = ExtraText()


def load_extra_texts(pmids: Collection[int]) -> dict[int, ExtraText]:
    """Return the texts of those of `pmids` that have one.

    As for other text, each field comes from the latest record in which it is not empty.
    """
    entries = filter_by_ids(Entry, pmids, "pmid").exclude(keywords=None, original_title=None)
    columns = "file__has_database_text", "rank", "pk", "pmid", "keywords", "original_title"
    rows = sorted(entries.filter(file__batch__state=Batch.State.DONE).values_list(*columns))
    histories = load_events({row[3] for row in rows if get_rank_version(row[1]) > 1})
    load_texts(histories, histories.keys())
    texts: dict[int, ExtraText] = {}
    for _, rank, _, pmid, keywords, original_title in rows:
        if pmid not in histories or not histories[pmid].is_version_withdrawn(rank):
            earlier = texts.get(pmid, NO_EXTRA_TEXT)
            texts[pmid] = ExtraText(
                tuple(keywords.split(KEYWORD_SEPARATOR)) if keywords else earlier.keywords,
                original_title or earlier.original_title,
            )
    return texts
