import os
import pickle
from tempfile import TemporaryFile

import pytest

from mtifl_eval.citations import term_spool
from mtifl_eval.citations.formats.records import Concept, Heading, Record, Subheading, Terms
from mtifl_eval.citations.packed_terms import remove_headings
from tests.scoring.examples import generate_records

DROPPED_FIELDS = {"title", "abstract", "keywords", "original_title"}
EVERY_FIELD = Terms(
    (Heading("D1", "Lung", True, (Subheading("surgery", True),), 0.0, True), Heading("", "Ü")),
    (Concept("C1", "a"),),
    (Concept("", "b"),),
    ("genetics",),
)
RECORDS = [
    *generate_records(range(1, 20), 1, first_line=True).values(),
    *generate_records(range(20, 40), 2).values(),
    Record(pmid=50, labels={"arm": "A"}),
    Record(pmid=51, terms=Terms()),
    Record(pmid=52, terms=EVERY_FIELD),
    Record(pmid=53, terms=remove_headings(EVERY_FIELD)),
]


@pytest.fixture
def spool():
    with TemporaryFile() as file:
        yield term_spool.TermSpool(file.fileno())


@pytest.mark.parametrize("max_buffer_bytes", [1, 1_000_000])
def test_records_survive_interleaved_writes_reads_and_pickling(
    spool, monkeypatch, max_buffer_bytes
):
    monkeypatch.setattr(term_spool, "MAX_BUFFER_BYTES", max_buffer_bytes)
    write = os.write
    monkeypatch.setattr(os, "write", lambda descriptor, data: write(descriptor, data[:100]))
    fields = [name for name in Record.__struct_fields__ if name not in DROPPED_FIELDS]
    copies = []
    for index, record in enumerate(RECORDS):
        copies.append(spool.add_record(record))
        if index % 5 == 0:
            assert copies[0].terms == RECORDS[0].terms

    for record, copy in zip(RECORDS, pickle.loads(pickle.dumps(copies)), strict=True):
        for name in (*fields, "heading_count"):
            assert getattr(copy, name) == getattr(record, name)
        assert bool(copy.title) == bool(record.title)


@pytest.mark.parametrize("is_spooled", [False, True])
@pytest.mark.parametrize("selected", [slice(None), slice(-4, -2)], ids=["all", "without terms"])
def test_packed_terms_are_those_of_the_records(spool, is_spooled, selected):
    originals = RECORDS[selected]
    records = list(map(spool.add_record, originals)) if is_spooled else originals

    packed = term_spool.pack_record_terms([None, *reversed(records)])

    expected = [Terms(), *(record.terms or Terms() for record in reversed(originals))]
    assert list(map(packed.packer.unpack_headings, packed.headings)) == [
        terms.headings for terms in expected
    ]
    assert packed.other_terms == list(map(remove_headings, expected))
