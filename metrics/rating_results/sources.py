"""The source of a results page, a study or an uploaded file, behind one interface."""

from abc import ABC, abstractmethod
from collections import Counter
from datetime import datetime

from django.template.defaultfilters import date
from django.urls import reverse
from django.utils.timezone import localtime

from metrics.rating_results import actions, descriptions, detail_tables, methods, queries
from metrics.rating_results.models import RatingsUpload, StoredAnalysis
from metrics.stats.analysis_types import Analysis
from mtifl_eval.accounts.models import User
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.text import format_count
from mtifl_eval.reporting.numbers import Format, format_value
from mtifl_eval.reporting.report import list_step_counts
from mtifl_eval.reporting.tables import Table
from surveys.rating.blinding import authorize_arm_access
from surveys.rating.models import Study
from surveys.rating.presentation import DETAILS
from surveys.rating.queries import count_answers

DesignFacts = list[tuple[str, str]]
Counts = list[tuple[str, int]]


class ResultSource(ABC):
    kind: str  # "study" or "upload": the prefix of its URL names
    pk: int
    name: str
    stored: StoredAnalysis
    # None until an analysis has been computed that can be shown.
    analysis: Analysis | None
    out_of_date = False

    def build_url(self, page: str = "") -> str:
        return reverse(f"results:{self.kind}{page and '_'}{page}", args=[self.pk])

    def get_rater_names(self) -> dict[str, str]:
        """Map the analysis's rater identifiers to the names shown on pages, where they differ."""
        return {}

    def get_pseudonyms(self) -> dict[str, str]:
        """Map rater names to pseudonyms for the exported report."""
        return {}

    def load_progress(self) -> list[detail_tables.RaterCompletion]:
        return []

    def build_feedback_tables(self, arms: list[str]) -> list[Table]:
        return []

    def list_warnings(self) -> list[str]:
        return []

    @abstractmethod
    def describe_design(self) -> DesignFacts: ...

    @abstractmethod
    def describe_collection(self, analysis: Analysis) -> str:
        """Return the paragraph of the report's methods on how the ratings were collected."""

    @abstractmethod
    def list_counts(self, analysis: Analysis) -> Counts:
        """Return the report's counts, from the import to the ratings analysed."""


class StudyResultSource(ResultSource):
    """A study's results. The constructor authorizes `user`, and enqueues a job if stale."""

    kind = "study"

    def __init__(self, study: Study, user: User) -> None:
        if not study.has_opened:
            raise UserError(
                "This study has not opened, so it has no results yet.", code="study_not_opened"
            )
        authorize_arm_access(study, user)
        self.study, self.pk, self.name = study, study.pk, study.name
        self.result, versions = actions.request_result(study)
        self.stored = self.result
        self.out_of_date = self.result.is_stale(versions)
        self.is_open = study.state == Study.State.OPEN
        self.version = f"{self.result.input_versions.get('answers')}-{versions['answers']}"
        analysis = self.result.analysis
        # Stale estimates are shown while the study is open. A stale verdict is never shown.
        usable = analysis and not (self.out_of_date and (analysis.final or not self.is_open))
        self.analysis = analysis if usable else None

    def get_rater_names(self) -> dict[str, str]:
        return queries.get_rater_names(self.study)

    def load_progress(self) -> list[detail_tables.RaterCompletion]:
        return queries.load_rater_progress(self.study)

    def build_feedback_tables(self, arms: list[str]) -> list[Table]:
        objected, missing = queries.load_term_feedback(self.study)
        return [
            detail_tables.build_feedback_table(
                "objected-terms", "Terms objected to", objected, arms
            ),
            detail_tables.build_feedback_table(
                "missing-terms", "Terms found missing", missing, arms
            ),
        ]

    def list_warnings(self) -> list[str]:
        warnings = list(self.result.confounds or [])
        if self.study.is_truncated:
            warnings += [
                f"The lists of {truncation['arm']} were cut by rank, from "
                f"{format_value(truncation['mean_before'], Format.DECIMAL)} to "
                f"{format_value(truncation['mean_after'], Format.DECIMAL)} headings on "
                f"average, so that their length matches {truncation['target_arm']}. "
                "The results concern the cut lists."
                for truncation in self.study.truncations
            ]
        counts = count_answers([self.study])[self.pk]
        if self.study.closed_at and counts.done < counts.planned:
            warnings.append(
                f"The study closed with {counts.done:,} of its {counts.planned:,} planned answers."
            )
        if self.result.first_closed_at not in (None, self.study.closed_at):
            warnings.append(
                f"The study was reopened after closing on "
                f"{_format_date(self.result.first_closed_at)}. "
                "Collecting more once a verdict has been seen makes a false one likelier."
            )
        if self.study.is_round:
            warnings.append(
                "A round may draw more from some journals than from others, and these figures are "
                "not weighted for that. The overview has the weekly survey's estimates."
            )
        return warnings

    def describe_design(self) -> DesignFacts:
        study = self.study
        arms = list(study.arms.all())
        rater_counts = queries.count_raters_by_item(study)
        layout = (
            "Paired: the same citations under each arm's terms, never shown twice to one rater"
            if study.paired
            else "Different citations in each arm"
        )
        closed = f"closed {_format_date(study.closed_at)}" if study.closed_at else "still open"
        facts = [
            (
                "Reference arm" if len(arms) > 1 and not arm.position else "Arm",
                f"{arm.name}: {_describe_rated_citations(rater_counts[arm.pk])}"
                + (f" ({text})" if (text := arm.describe()) not in ("", arm.name) else ""),
            )
            for arm in arms
        ]
        if len(arms) > 1:
            facts += [("Layout", layout), ("Margin", f"{study.margin:g} points, fixed at opening")]
        if study.sample:
            facts.append(("Sample", f"{study.sample.name}: {study.sample.description}"))
        facts += [
            ("Seed", study.describe_seeds()),
            *self._describe_participation([n for arm in rater_counts.values() for n in arm]),
            ("Dates", f"Opened {_format_date(study.opened_at)}, {closed}"),
            ("Instructions", study.instructions),
            *(("Question", question.text) for question in study.asked_questions),
            ("Scale", study.describe_scale()),
        ]
        if study.hidden_details:
            facts.append(("Not shown", ", ".join(DETAILS[key][0] for key in study.hidden_details)))
        return facts + [("Note", note) for note in study.notes]

    def describe_collection(self, analysis: Analysis) -> str:
        return methods.describe_study(self.study, analysis)

    def list_counts(self, analysis: Analysis) -> Counts:
        by_arm = queries.count_raters_by_item(self.study).values()
        rater_counts = [count for arm in by_arm for count in arm]
        answers = count_answers([self.study])[self.pk]
        study = self.study
        unit = "Term lists" if study.paired else "Citations"
        exclusion = "not in every arm" if study.paired else "in no arm"
        if not study.sampling_plan:
            exclusion = f"not listed, {exclusion}"
        # Rounds, and studies that 0.1.0 drafted, record neither of the first two counts.
        steps = [
            ("", "Citations imported", study.setup.get("imported_count")),
            (f"{exclusion}, or with no title", "Eligible", study.setup.get("eligible_count")),
            ("not selected", "Citations in the study", len(study.get_pmids())),
        ]
        return [
            *list_step_counts(steps),
            *[("Term lists in the study, one for each arm", len(rater_counts))] * study.paired,
            (f"{unit} that nobody rated", rater_counts.count(0)),
            (f"{unit} rated", sum(map(bool, rater_counts))),
            ("Answers planned", answers.planned),
            ("Answers not given", answers.planned - answers.done),
            ("Answers that were skips", answers.done - sum(rater_counts)),
            ("Answers with ratings", sum(rater_counts)),
            ("Ratings analysed, one for each question", analysis.ratings),
        ]

    def _describe_participation(self, rater_counts: list[int]) -> DesignFacts:
        """Describe the answers that were given, beside those that were planned."""
        study, progress = self.study, self.load_progress()
        raters = f"{sum(row.rated > 0 for row in progress)} of {len(progress)} gave ratings"
        raters += ", blind to the arm"
        if withdrawn_count := sum(row.withdrawn for row in progress):
            raters += f"; {withdrawn_count} withdrawn"
        counts = count_answers([study])[study.pk]
        answers = f"{counts.done:,} of {counts.planned:,} planned"
        if skipped_count := sum(row.skipped for row in progress):
            answers += f", including {format_count(skipped_count, 'skip')}"
        in_each_arm = " in each arm" * study.paired
        planned = f"{study.raters_per_item}{in_each_arm}" if study.raters_per_item else "everyone"
        unit = "term list" if study.paired else "citation"
        achieved = ", ".join(
            f"{format_count(size, unit)} by "
            + (format_count(rater_count, "rater") if rater_count else "nobody")
            for rater_count, size in sorted(Counter(rater_counts).items(), reverse=True)
        )
        return [
            ("Raters", raters),
            ("Answers", answers),
            ("Raters for each citation", f"Planned: {planned}. Rated: {achieved}"),
        ]


class UploadResultSource(ResultSource):
    kind = "upload"

    def __init__(self, upload: RatingsUpload) -> None:
        self.stored = self.upload = upload
        self.pk, self.name = upload.pk, upload.name
        self.analysis = upload.analysis

    def get_pseudonyms(self) -> dict[str, str]:
        raters = (
            sorted({statistics.rater for statistics in self.analysis.raters})
            if self.analysis
            else []
        )
        return {rater: queries.format_pseudonym(number) for number, rater in enumerate(raters, 1)}

    def list_warnings(self) -> list[str]:
        ignored = self.upload.ignored_columns
        warnings = [f"Columns not read as ratings: {', '.join(ignored)}."] if ignored else []
        return warnings + self.upload.mapping.get("notes", [])

    def describe_collection(self, analysis: Analysis) -> str:
        return methods.describe_upload(analysis)

    def list_counts(self, analysis: Analysis) -> Counts:
        return [
            ("Answers imported", analysis.ratings + analysis.missing),
            ("Answers that were empty", analysis.missing),
            ("Ratings analysed", analysis.ratings),
            ("Citations rated", analysis.citations),
            ("Raters", descriptions.count_raters(analysis)),
        ]

    def describe_design(self) -> DesignFacts:
        upload, analysis = self.upload, self.analysis
        assert analysis
        return [
            ("Source", f"{upload.file_name}, uploaded {_format_date(upload.created_at)}"),
            (
                "Collection",
                "The ratings were collected elsewhere; sampling and blinding are not recorded here",
            ),
            ("Reference arm", analysis.reference),
            *(("Arm", arm) for arm in analysis.arms[1:]),
            ("Margin", f"{upload.margin:g} points"),
            ("Questions", ", ".join(analysis.questions.values())),
            *(
                ("Scale in the file", f"{each.subject}: {each.choices[each.value]}")
                for each in upload.mapping_settings
                if each.option in ("scale", "agreement") and each.value
            ),
        ]


def _format_date(moment: datetime | None) -> str:
    return date(localtime(moment), "j M Y")


def _describe_rated_citations(rater_counts: list[int]) -> str:
    citations, rated_count = (
        format_count(len(rater_counts), "citation"),
        sum(map(bool, rater_counts)),
    )
    return citations if rated_count == len(rater_counts) else f"{citations}, {rated_count:,} rated"
