"""Runs the rule checks on files, without a database."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

import msgspec

from mtifl_eval.citations.formats.files import LatestRecords
from mtifl_eval.citations.formats.records import NO_LABELS, Record, SkippedRecord, Terms
from surveys.checks.rules import (
    NO_MAJOR,
    RULES,
    SUBHEADING,
    Marking,
    RuleChecker,
    Violation,
    classify_marking,
    has_major_topic_marks,
)


class RuleFinding(NamedTuple):
    pmid: int
    rule: str
    message: str


@dataclass
class CheckReport:
    findings: list[RuleFinding] = field(default_factory=list)
    citation_count: int = 0
    not_indexed_count: int = 0
    skipped: list[SkippedRecord] = field(default_factory=list)
    checked_counts: Counter[str] = field(default_factory=Counter)  # citations by rule


class CheckedRecord(msgspec.Struct, gc=False):
    """A RankedRecord with the outcome of its checks, so that its terms need not be kept."""

    pmid: int
    version: int
    title: str
    completed: date | None
    revised: date | None
    method: str
    labels: dict[str, str]
    heading_count: int | None
    terms: int | None  # their hash, if there are labels
    marking: Marking
    violations: tuple[Violation, ...]  # NO_MAJOR included, whether or not the source has stars


def check_record(checker: RuleChecker, record: Record) -> CheckedRecord:
    terms = record.terms or Terms()
    marking, year = classify_marking(terms), (record.completed or record).year
    violations = checker.check(
        terms, year, record.publication_types, requires_major=marking is not Marking.STARRED
    )
    return CheckedRecord(
        record.pmid,
        record.version,
        record.title and "…",
        record.completed,
        record.revised,
        record.method,
        record.labels or NO_LABELS,
        record.heading_count,
        hash(record.terms) if record.labels and record.terms else None,
        marking,
        tuple(violations),
    )


def build_report(
    files: Iterable[LatestRecords[CheckedRecord]], checker: RuleChecker
) -> CheckReport:
    """Count the latest record of each PMID per file, because files can be different sources."""
    report = CheckReport()
    for latest in files:
        indexed = [record for record in latest.records.values() if record.heading_count]
        requires_major = has_major_topic_marks(record.marking for record in indexed)
        applies = {NO_MAJOR: requires_major, SUBHEADING: checker.checks_subheadings}
        rules = [rule for rule in RULES if applies.get(rule, True)]
        report.checked_counts.update(dict.fromkeys(rules, len(indexed)))
        report.citation_count += len(indexed)
        report.not_indexed_count += len(latest.records) - len(indexed)
        report.skipped += latest.skipped
        report.findings += [
            RuleFinding(record.pmid, *violation)
            for record in indexed
            for violation in record.violations
            if violation.rule in rules
        ]
    return report
