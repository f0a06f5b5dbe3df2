"""The API's response schemas."""

from datetime import date, datetime
from typing import Any, Literal

import msgspec
from ninja import Field, Schema

from mtifl_eval.citations.blind import has_hidden_pmids, is_blinded
from mtifl_eval.citations.importing.previews import load_previews, redact_mapping
from mtifl_eval.citations.models import Batch


class JobOut(Schema):
    id: int
    title: str
    state: str = Field(description="queued, running, done, failed or cancelled")
    percent: int | None
    message: str
    error: str = Field(description="Why it failed")


class SettingOut(Schema):
    key: str = Field(description="Its key in `overrides`")
    value: str | None = Field(description="Null if the file is ambiguous")
    choices: dict[str, str] = Field(description="Labels by value")
    allows_other_values: bool
    explanation: str = Field(description="The evidence for `value`, or the question")
    examples: list[str]
    is_overridden: bool
    is_remembered: bool


class MappingOut(Schema):
    file_name: str
    settings: list[SettingOut]
    questions: list[SettingOut] = Field(description="The settings that `overrides` must supply")
    unused: list[str] = Field(description="Each sheet, column or key that is not read")
    notes: list[str]
    has_untrusted_terms: bool = Field(description="The PMIDs should be fetched from PubMed instead")
    term_check: dict[str, Any] | None = Field(description="How the headings resolve in MeSH")

    @staticmethod
    def resolve_term_check(mapping: Any) -> Any:
        return msgspec.to_builtins(mapping.term_check)


class BatchOut(Schema):
    id: int
    name: str
    state: str = Field(description="Ends as done, failed or cancelled")
    account: dict[str, int] | None = Field(
        description="Records added, revised, unchanged, withdrawn and skipped; "
        "null while the token's owner has unfinished blind work"
    )
    error: str = Field(description="The file, location and cause of a failure")
    jobs: list[JobOut] = Field(description="One reads each file, then one stores them all")
    mappings: list[MappingOut] = Field(description="How each file was read")

    @staticmethod
    def resolve_mappings(batch: Batch, context: dict[str, Any]) -> list[Any]:
        if batch.state == Batch.State.DONE:
            mappings = [file.get_mapping() for file in batch.files.all()]
        else:
            mappings = [preview.mapping for preview in load_previews(batch)]
        user = context["request"].user
        is_redacted = is_blinded(user) or has_hidden_pmids(user)
        return list(map(redact_mapping, mappings)) if is_redacted else mappings

    @staticmethod
    def resolve_account(batch: Batch, context: dict[str, Any]) -> dict[str, int] | None:
        # "unchanged" or "revised" would confirm a guess at a stored record's indexing method.
        return None if is_blinded(context["request"].user) else batch.outcome_counts

    @staticmethod
    def resolve_jobs(batch: Batch) -> list[Any]:
        jobs = [*(upload.job for upload in batch.uploads.select_related("job")), batch.job]
        return [job for job in jobs if job]


class ComparisonOut(Schema):
    id: int
    name: str
    standing: bool = Field(description="Whether each new batch updates it")
    citations: int
    updated_at: datetime | None
    vocabulary_issue: str = Field(
        description="Why it has no results until a MeSH vocabulary is loaded; otherwise empty"
    )

    @staticmethod
    def resolve_standing(comparison: Any) -> bool:
        return comparison.auto_update


class ComparisonResult(ComparisonOut):
    out_of_date: bool
    report: dict[str, Any] | None = Field(
        description="As `mtifl-eval compare --json` prints it; null while it is being computed "
        "or waits for a vocabulary"
    )


class StudyOut(Schema):
    id: int
    name: str
    state: str = Field(description="open or closed")
    due: date | None


class StudyResult(StudyOut):
    out_of_date: bool
    analysis: dict[str, Any] | None = Field(
        description="As `mtifl-eval analyze --json` prints it; null until it has been computed"
    )


class FlagOut(Schema):
    id: int
    journal: str
    journal_id: str | None = Field(description="NLM's id")
    kind: str = Field(description="low or drop")
    measure: str
    month: str
    comparison: str | None
    state: str
    holds: bool = Field(description="False once the journal has recovered")
    reason: str
    note: str | None
    evidence: dict[str, Any]


class SearchIn(Schema):
    query: str = Field(
        pattern=r"\S", description="A query, a strategy with one statement a line, or PMIDs"
    )
    source: str = Field("", description="The default is the latest reference terms")
    syntax: Literal["pubmed", "ovid"] | None = Field(None, description="Detected by default")
    without: list[int] = Field([], description="The numbers of the lines to leave out")
    limit: int = Field(100, ge=0, le=10_000, description="The most PMIDs to list")
    offset: int = Field(0, ge=0)


class SearchErrorOut(Schema):
    line: int
    column: int
    code: str
    message: str
    heading: str = Field(description="An unknown heading")
    suggestions: list[str] = Field(description="The nearest headings")


class SearchLineOut(Schema):
    number: int
    text: str
    count: int | None = Field(description="Null if the line cannot run or is left out")
    by_method: dict[str, int] | None
    error: SearchErrorOut | None
    failed_dependencies: list[int] = Field(description="The lines with errors that it needs")
    is_omitted: bool
    notes: list[str] = Field(description="How its terms were interpreted")


class SearchOut(Schema):
    count: int | None = Field(description="Of the last line; null if that line cannot run")
    by_method: dict[str, int] | None
    syntax: str = Field(description="pubmed, ovid or pmids")
    lines: list[SearchLineOut]
    pmids: list[int] = Field(description="Highest first, by `limit` and `offset`")
    missing_pmids: list[int] = Field(description="Those of a list of PMIDs that were not found")
    is_index_behind: bool = Field(description="True if the counts predate the latest import")
