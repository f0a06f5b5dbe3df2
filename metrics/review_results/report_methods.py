"""The methods paragraphs of a review's report. They restate docs/methods/reviews.md."""

from django.contrib.humanize.templatetags.humanize import apnumber
from django.template.defaultfilters import pluralize

from metrics.review_results.results import ReviewResults
from mtifl_eval.core.text import format_count
from surveys.review import reasons
from surveys.review.models import Kind, Review
from surveys.review.reasons import ReviewReason

_BLIND = "They were not shown the PMID, journal, date, source or indexing method."
_RATIO_INTERVAL = "95% confidence intervals that took the citation as the sampling unit"
_METHOD_COMPARISON = (
    "Indexing methods were compared by the risk ratio, with Koopman’s score interval, by the "
    "difference in rates, with Newcombe’s hybrid score interval, and by Pearson’s chi-square test. "
    "These were not adjusted for year, journal or multiple comparisons."
)


def list_paragraphs(
    review: Review, results: ReviewResults, reviewer_count: int, shared_count: int
) -> list[str]:
    """`shared_count` is the number of citations that two or more reviewers submitted."""
    reviewers = f"{apnumber(reviewer_count)} senior indexer{pluralize(reviewer_count)}".capitalize()
    if review.is_grading:
        task, statistics = _describe_grading(review, reviewers if reviewer_count else "")
    elif review.is_screening:
        task, statistics = _describe_screening(review, reviewers, results.is_weighted)
    elif review.is_audit:
        task, statistics = _describe_audit(review, reviewers)
    else:
        task, statistics = _describe_analysis(reviewers)
    if results.compares_methods:
        statistics += f" {_METHOD_COMPARISON}"
    if shared_count:
        task += f" {_describe_agreement(review, shared_count)}"
    return [_describe_selection(review), task, statistics]


def _describe_selection(review: Review) -> str:
    citations = format_count(review.items.count(), "citation")
    origin = (
        f", out of {review.candidate_count:,} that were eligible" if review.candidate_count else ""
    )
    sentences = [f"The review comprised {citations}{origin}."]
    if review.scope:
        sentences.append(f"They were selected as follows: {review.scope.rstrip('.')}.")
    if review.release and not (review.standing or review.is_screening):
        sentences.append(f"Terms were matched with {review.release}.")
    return " ".join(sentences)


def _join_labels(options: tuple[ReviewReason, ...]) -> str:
    return ", ".join(f"“{option.label}”" for option in options)


def _describe_analysis(reviewers: str) -> tuple[str, str]:
    task = (
        f"{reviewers} read the titles and abstracts, and gave a reason for each suggested heading "
        f"that the reference removed ({_join_labels(reasons.DELETED)}) and for each that it added "
        f"({_join_labels(reasons.ADDED)}). They marked an added heading as critical if the "
        "indexing would have been inadequate without it, and could name missing terms. The screen "
        "proposed a likely reason, which was stored only if the reviewer chose it."
    )
    statistics = (
        "Precision was the share of suggested headings that were retained. Corrected precision "
        "also counted those that were incorrectly removed. These and the share of added headings "
        f"that were critical were ratios of sums over citations, with {_RATIO_INTERVAL}. Headings "
        "per citation were compared with Student’s unpaired, two-tailed t-test."
    )
    return task, statistics


def _describe_audit(review: Review, reviewers: str) -> tuple[str, str]:
    codes = _join_labels(review.error_reasons)
    statistics = "The share of citations with an error was given with Wilson’s 95% interval."
    if review.kind == Kind.HEADING:
        heading = review.items.all()[0].terms[0].name
        task = f"judged whether {heading} was right or wrong, with an optional error code ({codes})"
    else:
        task = (
            "marked each wrong heading, supplementary concept and publication type with an error "
            f"code ({codes}), and named any missing term. Unmarked terms counted as right"
        )
        statistics += (
            f" The shares of terms that were wrong were ratios of sums, with {_RATIO_INTERVAL}. "
            "Overall rates were not weighted."
        )
    return f"{reviewers} read the titles and abstracts, and {task}. {_BLIND}", statistics


def _describe_screening(review: Review, reviewers: str, is_weighted: bool) -> tuple[str, str]:
    task = (
        f"{reviewers} read the titles and abstracts, and answered Yes, No or Unsure to the "
        f"question “{review.question}” {_BLIND} The citation’s "
        f"{'' if review.screening_side == 'question' else 'other '}headings were "
        f"{'shown' if review.shows_terms else 'hidden'}."
    )
    statistics = (
        "Rates were shares of the citations answered Yes or No, with Wilson’s 95% intervals. "
        "Unsure answers were counted, but left out of the rates."
    )
    if is_weighted:
        statistics += (
            " The overall rate weighted each indexing method by its number of eligible citations, "
            "multiplied by its share of Yes or No answers. Its interval combined the methods’ "
            "intervals by the MOVER method."
        )
    return task, statistics


def _describe_grading(review: Review, reviewers: str) -> tuple[str, str]:
    design = review.grading_design
    limit = f", up to the {design.top_k:,} highest-scored of each," if design.top_k else ""
    pool = "with" if design.includes_reference else "without"
    task = (
        f"The headings suggested by {', '.join(design.systems)}{limit} were pooled for each "
        f"citation, {pool} those of the reference. {reviewers or 'Senior indexers'} graded them "
        "from 0 (wrong) to 3 (very useful), in an alphabetical list with no source, score, star or "
        "subheading. A heading with a grade from an earlier grading was not graded again."
    )
    statistics = (
        "A suggested heading earned 1 if it was in the reference, and otherwise its grade divided "
        "by 3. Graded precision, recall and F1 were pooled over the citations whose headings all "
        f"had a grade, with {_RATIO_INTERVAL}."
    )
    if len(design.systems) > 1:
        statistics += (
            " Systems were compared by tests paired by citation, with no adjustment for multiple "
            "comparisons."
        )
    return task, statistics


def _describe_agreement(review: Review, shared_count: int) -> str:
    subject = format_count(shared_count, "citation was", "citations were")
    unsettled = "it was divided equally between their answers"
    if review.is_grading:
        unsettled = "the lower grade counted"
    coefficient = "Cohen’s kappa" if review.is_screening else "Krippendorff’s nominal alpha"
    return (
        f"In all, {subject} judged independently by two or more reviewers. Where they differed, "
        f"a settled answer counted; if a difference was not settled, {unsettled}. Agreement before "
        f"settling was measured with {coefficient}."
    )
