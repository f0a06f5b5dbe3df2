"""Checks a draft before it opens: its size, the balance of its arms, and its blind.

No check's text identifies an arm, so a head who also rates can read them. Only the table from
`build_arms_table` does.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

from django.db.models import Q

from mtifl_eval.core.errors import UserError
from mtifl_eval.reporting.numbers import Format, format_value
from mtifl_eval.reporting.tables import Column, Table
from surveys.disclosure import get_disclosed_pmids
from surveys.rating import planner
from surveys.rating.assignment import check_rater_count
from surveys.rating.blind_check import describe_predictors
from surveys.rating.blinding import check_study_raters
from surveys.rating.models import Arm, Assignment, Study
from surveys.rating.presentation import DETAILS
from surveys.rating.separability import Predictor

# Random samples of one population can differ by less than these, in mean year and in a proportion.
YEAR_THRESHOLD = 1.0
PROPORTION_THRESHOLD = 0.15
# In smaller arms, a predictor with 75% accuracy seldom reaches significance.
MIN_SEPARABILITY_SIZE = 20

SEPARABILITY_TOPIC = "Guessing the arm"
TRUNCATION_TOPIC = "List length"


@dataclass(frozen=True)
class DraftCheck:
    topic: str
    tone: str  # "good", "info", "warn", or "bad" if the study cannot open
    text: str


class ArmProfile:
    """Summary statistics of the items of `arm`, which has at least one."""

    def __init__(self, arm: Arm) -> None:
        rows = arm.items.annotate(has_abstract=~Q(abstract="")).values_list(
            "has_abstract",
            "term_set__heading_count",
            "term_set__source",
            "citation__year",
            "journal",
        )
        has_abstracts, heading_counts, sources, years, journals = zip(*rows, strict=True)
        self.arm, self.size = arm, len(rows)
        self.abstract_share, self.mean_headings = fmean(has_abstracts), fmean(heading_counts)
        self.years = list(filter(None, years))
        self.sources = set(sources)
        self.journals: Counter[int | None] = Counter(journals)
        for truncation in arm.study.truncations if arm.study.is_truncated else ():
            if truncation["arm"] == arm.name:
                self.mean_headings = truncation["mean_after"]


def build_arm_profiles(study: Study) -> list[ArmProfile]:
    return list(map(ArmProfile, study.arms.all()))


def check_draft(
    study: Study, profiles: list[ArmProfile], predictors: list[Predictor]
) -> list[DraftCheck]:
    pairs, plan = list(combinations(profiles, 2)), study.sampling_plan
    checks = [
        _check_raters_and_size(study, profiles),
        _build_check(
            "Years",
            any(
                a.years and b.years and abs(fmean(a.years) - fmean(b.years)) >= YEAR_THRESHOLD
                for a, b in pairs
            ),
            "The arms differ in years, so a difference in ratings may be one of period and not of "
            "method, and a date in an abstract can hint at the arm. A paired design removes both.",
            "The arms are from the same years.",
        ),
        _build_check(
            "Journals",
            any(_compute_journal_distance(a, b) > PROPORTION_THRESHOLD for a, b in pairs),
            "The arms differ in journals, so subject is confounded with indexing method. "
            + (
                "Some journal has too few citations in an arm: ask for fewer, or choose others."
                if plan and plan.by_journal
                else "A draw stratified by journal avoids that."
            ),
            "The arms are from the same journals.",
        ),
        _build_check(
            "Abstracts",
            any(abs(a.abstract_share - b.abstract_share) > PROPORTION_THRESHOLD for a, b in pairs),
            "The arms differ in how many citations have an abstract, which raters may notice.",
            "Abstracts are as common in every arm.",
        ),
        _check_details(study, profiles),
    ]
    checks += _describe_separability(study, profiles, predictors, checks)
    if study.is_truncated:
        text = "Ranked lists are cut to the lengths of the shortest arm's. The report will say so."
        checks.append(DraftCheck(TRUNCATION_TOPIC, "info", text))
    elif study.truncations:
        text = "One arm's ranked lists are longer than another's, which gives it away."
        checks.append(DraftCheck(TRUNCATION_TOPIC, "warn", text))
    if plan and (min_size := min(profile.size for profile in profiles)) < plan.size:
        text = f"An arm has only {min_size:,} of the {plan.size:,} citations that you asked for."
        checks.append(DraftCheck("Shortfall", "warn", f"{text} Include more journals or years."))
    elif any(max(a.size, b.size) > 1.5 * min(a.size, b.size) for a, b in pairs):
        text = "The arms differ in size, which weakens the test."
        checks.append(DraftCheck("Arm sizes", "warn", text))
    if any(len(profile.sources) > 1 for profile in profiles):
        text = "An arm mixes terms from several sources. Choose one source, unless you mean to."
        checks.append(DraftCheck("Sources", "warn", text))
    if not study.asked_questions:
        checks.append(DraftCheck("Questions", "bad", "There is no question to ask: add one."))
    elif len(study.asked_questions) < len(study.questions):
        text = "Not every arm has major topics, so the question on them will not be asked."
        checks.append(DraftCheck("Questions", "warn", text))
    if study.practice and study.practice.items.filter(is_removed=False, is_ready=False).exists():
        text = "Some practice citations have no agreed answer to the current questions."
        checks.append(DraftCheck("Practice", "warn", f"{text} Raters will not get those."))
    return checks + [DraftCheck("Memory", "warn", text) for text in _find_prior_exposure(study)]


def _describe_separability(
    study: Study, profiles: list[ArmProfile], predictors: list[Predictor], checks: list[DraftCheck]
) -> list[DraftCheck]:
    """Report no reassurance if another of `checks` has found a difference that raters can see."""
    if predictors:
        return [DraftCheck(SEPARABILITY_TOPIC, "warn", describe_predictors(predictors))]
    if (study.truncations and not study.is_truncated) or any(
        each.tone == "warn" and each.topic in ("Abstracts", "Detail") for each in checks
    ):
        return []
    if min(profile.size for profile in profiles) < MIN_SEPARABILITY_SIZE:
        text = "The arms are too small to rule out a count or a term that predicts the arm."
        return [DraftCheck(SEPARABILITY_TOPIC, "info", text)]
    text = "No count or single term that raters see is shown to predict the arm."
    return [DraftCheck(SEPARABILITY_TOPIC, "good", text)]


def _find_prior_exposure(study: Study) -> Iterator[str]:
    """Yield a warning for each way in which a rater may already know the study's citations."""
    raters, pmids = study.raters.values("user"), study.items.values("citation")
    pasted = study.sample.seed is None if study.sample else "pmids" in study.setup
    if pasted and raters.filter(user=(study.sample or study).created_by).exists():
        yield "A rater chose these citations, and may remember them."
    pmid_set = study.get_pmids()
    for rater in study.raters.select_related("user").order_by("user__username"):
        if 0 < (count := len(pmid_set & get_disclosed_pmids(rater.user_id))) < len(pmid_set):
            yield (
                f"{rater.user} has already been shown {count:,} of these citations, "
                "and will rate only the others."
            )
    assigned = Assignment.objects.filter(rater__user__in=raters, pmid__in=pmids)
    if assigned.exclude(rater__study=study).exists():
        yield "A rater was given some of these citations in another study, and may see them again."


def _build_check(topic: str, has_failed: bool, warning: str, pass_text: str) -> DraftCheck:
    return DraftCheck(topic, "warn" if has_failed else "good", warning if has_failed else pass_text)


def _compute_journal_distance(a: ArmProfile, b: ArmProfile) -> float:
    """Return the total variation distance between the journal distributions of two arms."""
    journals = a.journals.keys() | b.journals.keys()
    return sum(abs(a.journals[j] / a.size - b.journals[j] / b.size) for j in journals) / 2


def list_uneven_details(study: Study, profiles: list[ArmProfile]) -> list[str]:
    """Return the labels of the details that some arms have and others lack."""
    uneven = [key for key in study.lacking if any(key not in p.arm.lacking for p in profiles)]
    return [name for key, (name, _) in DETAILS.items() if key in uneven]


def _check_details(study: Study, profiles: list[ArmProfile]) -> DraftCheck:
    names = " and ".join(list_uneven_details(study, profiles))
    if not names:
        return DraftCheck("Detail", "good", "Every arm's terms have the same kinds of detail.")
    if study.shared_detail:
        text = f"Not every arm has {names}. All arms will be shown without, to keep the blind."
        return DraftCheck("Detail", "info", text)
    text = f"Not every arm has {names}, so raters can tell them apart."
    return DraftCheck("Detail", "warn", text)


def _check_raters_and_size(study: Study, profiles: list[ArmProfile]) -> DraftCheck:
    rater_count, version_count = study.raters.count(), len(profiles) if study.paired else 1
    k, sizes = study.raters_per_item, [profile.size for profile in profiles]
    try:
        check_rater_count(rater_count, k, version_count)
        check_study_raters(study, study.get_pmids())
    except UserError as error:
        return DraftCheck("Raters", "bad", str(error))
    per_item = planner.compute_ratings_per_item(rater_count, k, version_count)
    test_count = max(1, len(study.asked_questions) * (len(profiles) - 1))
    required_size = planner.compute_arm_size(study.margin, per_item, comparison_count=test_count)
    size, load = min(sizes), planner.estimate_workload(sum(sizes) * per_item, rater_count)
    margin = format_value(study.margin, Format.DECIMAL)
    workload_text = f"Each rater gets about {load.per_rater:,} citations, or {load.duration}."
    return _build_check(
        "Size",
        size < required_size,
        f"With {size:,} citations an arm the verdict may well be “inconclusive”: a margin of "
        f"{margin} takes about {required_size:,}. {workload_text}",
        f"{size:,} citations an arm are enough for a margin of {margin}. {workload_text}",
    )


def build_arms_table(profiles: list[ArmProfile]) -> Table:
    columns: list[Column | str] = [
        "Arm",
        Column("Citations", Format.COUNT),
        "Years",
        Column("Journals", Format.COUNT),
        Column("With an abstract", Format.PERCENT),
        Column("Headings a citation", Format.DECIMAL),
        Column("Has no", is_download_only=True),
    ]
    rows = [
        [
            p.arm.name,
            p.size,
            "–".join(map(str, sorted({min(p.years), max(p.years)}))) if p.years else None,
            len(p.journals.keys() - {None}) or None,
            p.abstract_share,
            p.mean_headings,
            ", ".join(DETAILS[key][0] for key in p.arm.lacking) or None,
        ]
        for p in profiles
    ]
    return Table("arms", "The arms side by side", columns, rows)
