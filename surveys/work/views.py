from django.http import HttpResponse
from django.shortcuts import render

from mtifl_eval.accounts.access import Request, allow_roles, open_while_blind
from mtifl_eval.accounts.models import Role
from surveys.rating.blinding import can_rate
from surveys.work import queries


@open_while_blind
@allow_roles(Role.HEAD, Role.SENIOR, Role.INDEXER)
def show_work(request: Request) -> HttpResponse:
    ratings = queries.list_rating_work(request.user)
    reviews = queries.list_review_work(request.user)
    context = {
        "ratings": ratings,
        "reviews": reviews,
        "unsettled": queries.list_unsettled_reviews(request.user, reviews),
        "rating_count": sum(each.remaining_count for each in ratings),
        "review_count": sum(each.remaining_count for each in reviews),
        "can_rate": can_rate(request.user),
    }
    return render(request, "work/index.html", context)
