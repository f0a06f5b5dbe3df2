"""An invented library of any size, whose journals and headings grow with it."""

import random
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from datetime import date
from itertools import accumulate
from pathlib import Path

from more_itertools import chunked

from metrics.stats.windows import RECENT_MONTHS, to_month_date, to_month_number
from mtifl_eval.citations.formats import jsonl
from mtifl_eval.citations.formats.records import Heading, Record, Terms
from mtifl_eval.mesh.vocabulary import Descriptor, Vocabulary

MONTH_COUNT = 18
CITATIONS_PER_JOURNAL = 200
FIRST_PMID = 2 * 10**8
METHODS = ("Manual", "Curated", "Automated")
# The sources of `write_library`'s files. The demo compares the second with the first.
SOURCES = ("MEDLINE", "MTI", "Other system")


def generate_records(
    descriptors: Iterable[Descriptor], pmids: range, months: range, journal_count: int
) -> Iterator[list[Record]]:
    """Yield each citation's record for each of `SOURCES`. Only the first has text.

    Journal sizes are lognormal and F1 is about 65%. One journal in 50 loses 10 points in the last
    3 months.
    """
    rng, now = random.Random(1), to_month_number(date.today())
    sizes = list(accumulate(rng.lognormvariate(0, 1.2) for _ in range(journal_count)))
    quality = [rng.gauss(0.65, 0.07) for _ in range(journal_count)]
    pool = [Heading(each.id, each.name) for each in descriptors]
    popularity = list(accumulate(1 / (rank + 20) for rank in range(len(pool))))
    for pmid in pmids:
        journal, month = rng.choices(range(journal_count), cum_weights=sizes)[0], rng.choice(months)
        accuracy = quality[journal] - 0.1 * (journal % 50 == 0 and month >= now - RECENT_MONTHS)
        drawn = list(dict.fromkeys(rng.choices(pool, cum_weights=popularity, k=24)))
        final, suggestions = drawn[:11], []
        for _ in SOURCES[1:]:
            wrong = iter(drawn[11:])
            terms = (each if rng.random() < accuracy else next(wrong, each) for each in final)
            suggestions.append(Record(pmid=pmid, terms=Terms(tuple(terms))))
        final[0] = Heading(final[0].id, final[0].name, starred=rng.random() < 0.98)
        day = to_month_date(month)
        citation = Record(
            pmid=pmid,
            title=f"An invented study of {final[0].name} and {final[1].name}",
            abstract=f"This invented abstract mentions {final[2].name}.",
            journal=f"Invented Journal {journal + 1}",
            journal_id=f"J{journal + 1}",
            volume=str(day.year - 2000),
            issue=str(day.month),
            year=day.year,
            completed=day,
            method=rng.choice(METHODS),
            terms=Terms(tuple(final)),
        )
        yield [citation, *suggestions]


def sample_descriptors(vocabulary: Vocabulary, citation_count: int) -> list[Descriptor]:
    """Return 25 times the square root of `citation_count` descriptors, as Heaps' law suggests."""
    return random.Random(1).sample(list(vocabulary), len(vocabulary))[
        : int(25 * citation_count**0.5)
    ]


def write_library(directory: Path, vocabulary: Vocabulary, citation_count: int) -> list[Path]:
    """Write a file in JSON Lines for each of `SOURCES`, and return their paths."""
    now = to_month_number(date.today())
    records = generate_records(
        sample_descriptors(vocabulary, citation_count),
        range(FIRST_PMID, FIRST_PMID + citation_count),
        range(now - MONTH_COUNT, now),
        max(1, citation_count // CITATIONS_PER_JOURNAL),
    )
    paths = [directory / f"{source}-{citation_count}.jsonl" for source in SOURCES]
    with ExitStack() as stack:
        files = [stack.enter_context(path.open("wb")) for path in paths]
        for chunk in chunked(records, 1000):
            for file, source_records in zip(files, zip(*chunk, strict=True), strict=True):
                jsonl.write_records(source_records, file)
    return paths
