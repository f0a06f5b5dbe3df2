"""The methods paragraphs of a report. docs/methods/ratings.md has the rules that they state."""

from metrics.rating_results.descriptions import count_raters, join_with_and
from metrics.stats.analysis_types import Analysis
from metrics.stats.verdicts import DIFFERENCE_ALPHA, MARGIN_ALPHA
from mtifl_eval.core.text import format_count
from surveys.rating.models import Study
from surveys.rating.presentation import DETAILS


def describe_study(study: Study, analysis: Analysis) -> str:
    has_arms = len(analysis.arms) > 1
    sentences = [_describe_arms(analysis), *_describe_selections(study), _describe_sampling(study)]
    if has_arms:
        sentences.append(
            "Every arm had the same citations, and no rater saw a citation twice."
            if study.paired
            else "Each arm had different citations."
        )
    raters = format_count(study.raters_per_item, "rater") if study.raters_per_item else ""
    if not study.paired:
        sentences.append(f"Each citation was assigned to {raters or 'every rater'}.")
    elif raters:
        sentences.append(f"Each citation was assigned to {raters} in each arm.")
    questions = join_with_and([f"“{question.text}”" for question in study.asked_questions])
    blinding = ", blind to the arm," if has_arms else ""
    sentences.append(
        f"Raters{blinding} saw the citations in random order and were asked {questions}"
    )
    return " ".join([*sentences, _describe_scale(analysis), *_describe_presentation(study)])


def describe_upload(analysis: Analysis) -> str:
    questions = join_with_and(list(analysis.questions.values()))
    return (
        f"{_describe_arms(analysis)} The ratings, on {questions}, were collected with another tool "
        f"and imported from a file. {_describe_scale(analysis)}"
    )


def describe_statistics(analysis: Analysis) -> list[str]:
    agreement = (
        "Agreement between raters was measured by Krippendorff's ordinal alpha and Gwet's AC2."
    )
    if len(analysis.arms) == 1:
        return [agreement]
    fit = (
        f"Each arm was compared with {analysis.reference} on each question by least squares, with "
        "a fixed effect for each rater. Standard errors were clustered by citation (CR2, with "
        "Satterthwaite degrees of freedom). Missing answers were excluded, as were raters who saw "
        "only one of the two arms. The comparisons over all journals were the main result. Holm's "
        "correction was applied to them, and separately to those within journals; the 95% "
        "confidence intervals were not adjusted."
    )
    verdicts = (
        f"An arm was called better or worse if the adjusted p was at most {DIFFERENCE_ALPHA}. "
        f"Otherwise it was called not worse if a one-sided test against a margin of "
        f"{analysis.margin:g} points gave an adjusted p of at most {MARGIN_ALPHA}, and "
        "inconclusive if it did not. For that test, (3/n)² was added to the squared standard "
        "error, where n is the number of citations in the smaller arm."
        if analysis.final
        else "No verdicts were given, because the study was still open."
    )
    t_test = "Student's t-test was computed only for comparison with Roy (2012)."
    return [fit, f"{verdicts} {agreement} {t_test}"]


def _describe_arms(analysis: Analysis) -> str:
    text = (
        f"The indexing of {format_count(analysis.citations, 'citation')} was rated by "
        f"{format_count(count_raters(analysis), 'rater')}"
    )
    if len(analysis.arms) == 1:
        return f"{text}."
    arms = join_with_and([f"{analysis.reference} (the reference arm)", *analysis.arms[1:]])
    return f"{text}, in {len(analysis.arms)} arms: {arms}."


def _describe_selections(study: Study) -> list[str]:
    return [
        f"The arm “{arm.name}” was defined as: {text}."
        for arm in study.arms.all()
        if (text := arm.describe()) not in ("", arm.name)
    ]


def _describe_presentation(study: Study) -> list[str]:
    """Describe how the terms that raters saw differed from the stored ones."""
    sentences = [
        f"The ranked lists of {each['arm']} were cut to match the length of those of "
        f"{each['target_arm']}."
        for each in (study.truncations if study.is_truncated else ())
    ]
    if details := [DETAILS[key][0] for key in study.hidden_details]:
        sentences.append(
            f"Raters were not shown the {join_with_and(details)}, which not every arm had."
        )
    return sentences


def _describe_sampling(study: Study) -> str:
    if plan := study.sampling_plan:
        strata = ", evenly over journals" if plan.by_journal else ""
        count = study.setup.get("eligible_count")
        pool = f" from the {count:,} that were eligible" if count else ""
        return f"Citations were drawn at random{pool}{strata} (seed {plan.seed})."
    if study.is_round:
        return f"Citations were drawn at random for a round of a survey (seed {study.seed})."
    if study.sample and study.sample.seed is not None:
        return f"Citations were taken from a saved random sample (seed {study.sample.seed})."
    return "Citations were taken from a given list."


def _describe_scale(analysis: Analysis) -> str:
    best, *_, worst = analysis.scale_labels
    return f"Ratings ran from 1 ({best}) to 5 ({worst}), and 1 or 2 counted as satisfied."
