"""The standing survey: one round per calendar week, within each rater's time budget."""

from datetime import date, timedelta
from operator import itemgetter
from statistics import fmean

from django.db import transaction
from django.db.models import Avg, Max, QuerySet
from django.utils import timezone
from more_itertools import map_reduce

from metrics.monitoring.draw import draw_round
from metrics.monitoring.models import Flag, Round, Settings
from metrics.stats.windows import RECENT_MONTHS, compute_window_start
from mtifl_eval.accounts.models import Role, User
from mtifl_eval.citations.models import TermSet
from mtifl_eval.citations.selection import Selection, select_term_sets
from surveys.rating import lifecycle, planner
from surveys.rating.blinding import RATING_ROLES
from surveys.rating.items import filter_ratable
from surveys.rating.models import Assignment, Item, Study
from surveys.rating.queries import get_study_ratings, is_complete
from surveys.review.actions import enqueue_citations
from surveys.sampling.draw import generate_seed

MAX_ROUND_SIZE = 2000
BAD_RATING_THRESHOLD = 3.5  # the mean on either question; 3 is Undecided, 4 Somewhat Disagree
GRACE_PERIOD = timedelta(minutes=15)  # for raters to change their last answers
MIN_TIMED_ANSWERS, MAX_TIMED_ANSWERS = 30, 500  # for estimating the time per citation
MIN_MINUTES_PER_CITATION = 0.5


def get_week_start(day: date) -> date:
    return day - timedelta(days=day.weekday())


def find_current_round() -> Round | None:
    return Round.objects.filter(week=get_week_start(timezone.localdate())).first()


def list_raters(settings: Settings) -> list[User]:
    """Return the chosen raters who can still rate, or every indexer if none is chosen."""
    chosen = settings.raters.all()
    if chosen.exists():
        return list(User.objects.filter_by_role(*RATING_ROLES).filter(pk__in=chosen))
    return list(User.objects.filter_by_role(Role.INDEXER))


def estimate_minutes_per_citation() -> float:
    """Return the mean rating time in the last 8 rounds, or the planner's default if unknown."""
    timed = Assignment.objects.filter(
        rater__study__in=list(Round.objects.values_list("study", flat=True)[:8]),
        state=Assignment.State.RATED,
        seconds__isnull=False,
    )
    seconds = timed.order_by("-pk").values_list("seconds", flat=True)[:MAX_TIMED_ANSWERS]
    if len(seconds) < MIN_TIMED_ANSWERS:
        return planner.MINUTES_PER_CITATION
    return max(MIN_MINUTES_PER_CITATION, fmean(each or 0 for each in seconds) / 60)


def compute_round_size(settings: Settings, rater_count: int) -> int:
    size = planner.compute_round_size(
        rater_count=rater_count,
        k=settings.raters_per_item,
        budget_minutes=settings.weekly_minutes,
        minutes=estimate_minutes_per_citation(),
    )
    return min(size, MAX_ROUND_SIZE)


def select_ratable_term_sets(source: str) -> QuerySet[TermSet]:
    """Select each citation's latest terms from `source`, if it has text, headings and a journal."""
    term_sets = filter_ratable(select_term_sets(Selection(source=source)))
    return term_sets.filter(heading_count__gt=0, citation__journal__isnull=False)


def open_round(today: date, *, seed: int | None = None) -> Round | None:
    """Draw this week's round from the latest three months, unless there is one already."""
    settings, week = Settings.load(), get_week_start(today)
    if not settings.survey_on or Round.objects.filter(week__gte=week).exists():
        return None
    raters = list_raters(settings)
    size = compute_round_size(settings, len(raters))
    term_sets = select_ratable_term_sets(settings.source).filter(citation__month__lte=today)
    last = term_sets.aggregate(last=Max("citation__month"))["last"] if size else None
    if last is None:
        return None
    first = compute_window_start(last, RECENT_MONTHS)
    drawn_pmids = set(Item.objects.filter(study__is_round=True).values_list("citation", flat=True))
    term_sets = term_sets.filter(citation__month__gte=first)
    rows = term_sets.values_list("citation", "citation__journal", "pk")
    undrawn = (row for row in rows if row[0] not in drawn_pmids)
    frame = map_reduce(undrawn, keyfunc=itemgetter(1), valuefunc=itemgetter(2))
    if not frame:
        return None
    seed = generate_seed() if seed is None else seed
    flagged = set(Flag.objects.filter_open().values_list("journal", flat=True))
    share = settings.flagged_percent / 100
    probabilities = dict(draw_round(frame, flagged, size=size, flagged_share=share, seed=seed))
    with transaction.atomic():
        study = lifecycle.open_round(
            name=f"Weekly survey, week of {week.day} {week:%b %Y}",
            term_set_ids=list(probabilities),
            probabilities=list(probabilities.values()),
            raters=raters,
            raters_per_item=settings.raters_per_item,
            seed=seed,
            due=week + timedelta(days=6),
        )
        frame_size = sum(map(len, frame.values()))
        return Round.objects.create(
            week=week, study=study, first_month=first, last_month=last, frame_size=frame_size
        )


def list_due_rounds(today: date) -> list[Round]:
    """List the rounds to finalize: past their week, fully answered, or closed by a head."""
    unsettled = Round.objects.filter(settled=False).select_related("study")
    week = get_week_start(today)
    return [each for each in unsettled if each.week < week or _is_finished(each.study)]


def _is_finished(study: Study) -> bool:
    cutoff = timezone.now() - GRACE_PERIOD
    recent_answers = Assignment.objects.filter(rater__study=study, answered_at__gt=cutoff)
    return bool(study.closed_at) or (is_complete(study) and not recent_answers.exists())


def finalize_rounds(today: date) -> None:
    """Close the due rounds, and queue their badly rated citations for review.

    A round is closed first because a senior indexer may be one of its raters.
    """
    for each in list_due_rounds(today):
        if not each.study.closed_at:
            lifecycle.close_study(each.study)
        means = get_study_ratings(each.study).values_list("assignment__item__term_set", "question")
        badly_rated = means.annotate(mean=Avg("value")).filter(mean__gte=BAD_RATING_THRESHOLD)
        enqueue_citations(
            {(None, row[0]): "Rated badly in the weekly survey." for row in badly_rated}
        )
        Round.objects.filter(pk=each.pk).update(settled=True)
