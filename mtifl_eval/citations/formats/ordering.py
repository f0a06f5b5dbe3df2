"""The rule for which record of a PMID is the latest, in files and in the database.

Records are ordered by version, then date, then indexing method. `compute_rank` encodes the three
in one integer. The database stores that integer, so the encoding must not change. Of two records
with equal rank, the one read later is the latest. Withdrawals have no date, so they apply in the
order in which they are read.
"""

from collections.abc import Iterable, Sequence
from datetime import date
from functools import reduce
from typing import NamedTuple, Protocol, TypeVar

from mtifl_eval.citations.formats.records import Withdrawal

_VERSION_FACTOR = 10**8
_DAY_FACTOR = 10
# On one date, a known method follows an unknown one, and curation follows automated indexing.
_METHOD_RANKS = {"": 0, "Automated": 1, "Curated": 3}
_OTHER_METHOD_RANK = 2


class RankedRecord(Protocol):
    """A Record, or a smaller copy with the fields that decide which one of a PMID is kept."""

    pmid: int
    version: int
    title: str  # only tested for being empty
    completed: date | None
    revised: date | None
    method: str
    labels: dict[str, str]

    @property
    def heading_count(self) -> int | None: ...

    @property
    def terms(self) -> object:
        """Only compared for equality, and only if there are `labels`."""


RecordT = TypeVar("RecordT", bound=RankedRecord)


class VersionEvent(NamedTuple):
    """A record or a withdrawal of one version of a PMID."""

    rank: int
    is_withdrawal: bool
    # A database's record with a title. Other records do not show that PubMed has the version.
    is_database_record: bool


def get_record_date(record: RankedRecord) -> date | None:
    return record.revised or record.completed


def compute_rank(record: RankedRecord) -> int:
    """Return the sort key of `record`. Within a version, undated records sort first."""
    day = get_record_date(record)
    return (
        record.version * _VERSION_FACTOR
        + (day.toordinal() * _DAY_FACTOR if day else 0)
        + _METHOD_RANKS.get(record.method, _OTHER_METHOD_RANK)
    )


def compute_withdrawal_rank(version: int) -> int:
    """Return the rank of a withdrawal. Version 0, which release 0.1.0 stored, is all versions."""
    return version * _VERSION_FACTOR


def get_rank_version(rank: int) -> int:
    return rank // _VERSION_FACTOR


def is_rank_dated(rank: int) -> bool:
    return rank % _VERSION_FACTOR >= _DAY_FACTOR


def find_live_version(events: Iterable[VersionEvent]) -> int | None:
    """Return the highest version that is not withdrawn after `events`, or None if there is none.

    A database record reinstates its version, unless it is older than one read before it.
    """
    highest_ranks: dict[int, int] = {}  # of database records, by version
    other_versions: set[int] = set()
    withdrawn: set[int] = set()
    live: set[int] = set()
    for rank, is_withdrawal, is_database_record in events:
        version = get_rank_version(rank)
        if is_withdrawal:
            withdrawn.add(version)
            live = live - {version} if version else set()
        elif not is_database_record:
            other_versions.add(version)
        elif rank >= highest_ranks.get(version, 0):
            highest_ranks[version] = rank
            live.add(version)
    if not highest_ranks and 0 not in withdrawn:
        live = other_versions - withdrawn
    return max(live, default=None)


def find_live_record(entries: Sequence[tuple[RecordT | Withdrawal, bool]]) -> RecordT | None:
    """Return the latest record of a PMID that has a withdrawal, or None if no version is live.

    Each of the PMID's `entries` is paired with `has_database_text` of its format.
    """
    live_version = find_live_version(
        VersionEvent(compute_withdrawal_rank(entry.version), True, False)
        if isinstance(entry, Withdrawal)
        else VersionEvent(compute_rank(entry), False, has_database_text and bool(entry.title))
        for entry, has_database_text in entries
    )
    if live_version is None:
        return None
    records = (
        entry
        for entry, _ in entries
        if not isinstance(entry, Withdrawal) and entry.version <= live_version
    )
    return reduce(lambda old, new: new if should_replace(old, new) else old, records)


def should_replace(previous: RankedRecord, record: RankedRecord) -> bool:
    """Return whether `record`, read after `previous`, is the latest record of their PMID.

    A record without terms never replaces one with terms, since it adds no term set to a database.
    """
    if (record.heading_count is None) != (previous.heading_count is None):
        return record.heading_count is not None
    return compute_rank(record) >= compute_rank(previous)
