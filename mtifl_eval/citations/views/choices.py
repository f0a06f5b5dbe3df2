from django.http import Http404, HttpResponse, QueryDict
from django.shortcuts import render

from mtifl_eval.accounts.access import Request, allow_roles
from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.choices import CHOICE_LOADERS, ChoiceList, search_choices


def find_requested_choices(parameters: QueryDict) -> ChoiceList:
    """Search for `q` among the choices of the form field `field`, such as "arm0-batches"."""
    name = parameters.get("field", "journals")
    if not (load_choices := CHOICE_LOADERS.get(name.rpartition("-")[2])):
        raise Http404
    return search_choices(load_choices(), name, parameters.getlist(name), parameters.get("q", ""))


@allow_roles(Role.ADMIN, Role.HEAD, Role.SENIOR)
def list_choices(request: Request) -> HttpResponse:
    context = {"choice_list": find_requested_choices(request.GET)}
    return render(request, "citations/_choice_list.html", context)
