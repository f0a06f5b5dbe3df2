from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from msgspec.structs import replace

from metrics.comparisons.views.common import EDITOR_ROLES, READER_ROLES
from metrics.summaries import actions
from metrics.summaries.definitions import Definition
from metrics.summaries.forms import SummaryForm
from metrics.summaries.models import Profile, Summary
from mtifl_eval.accounts.access import Request, allow_roles
from mtifl_eval.citations.forms import SelectionForm
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.view_errors import add_error_to_messages
from mtifl_eval.mesh.queries import load_current_vocabulary
from mtifl_eval.mesh.resolution import resolve_id_or_name
from mtifl_eval.reporting.pages import paginate_rows

MAX_CHOSEN_HEADINGS = 100


@allow_roles(*READER_ROLES)
def list_summaries(request: Request) -> HttpResponse:
    """List the summaries of both kinds: the default one, and then the others by name."""
    default = actions.get_or_create_default_summary()
    summaries = Summary.objects.filter(is_default=False).defer("result")
    others: list[Summary | Profile] = [*summaries, *Profile.objects.all()]
    page = paginate_rows(request, [default, *sorted(others, key=lambda each: each.name.casefold())])
    return render(request, "summaries/list.html", {"page": page})


@allow_roles(*EDITOR_ROLES)
def edit_summary(request: Request, pk: int | None = None) -> HttpResponse:
    summary = get_object_or_404(Summary, pk=pk) if pk else Summary(created_by=request.user)
    data = request.POST if request.method == "POST" else None
    form = SummaryForm(data, summary)
    scope = None
    if not summary.is_default:
        scope = SelectionForm(data, prefix="scope", selection=form.definition.scope)
    if form.is_valid() and (not scope or scope.is_valid()):
        summary.name = form.cleaned_data["name"]
        definition = form.build_definition(scope.build_selection() if scope else Selection())
        actions.save_summary(summary, definition=definition, user=request.user)
        return redirect(summary)
    context = {"summary": summary, "form": form, "scope": scope, "result": summary.get_result()}
    return render(request, "summaries/edit.html", context)


@allow_roles(*EDITOR_ROLES)
@require_POST
def handle_summary_action(request: Request, pk: int) -> HttpResponse:
    summary = get_object_or_404(Summary.objects.defer("result"), pk=pk)
    definition, action = summary.get_definition(), request.POST.get("action")
    if action == "delete" and not summary.is_default:
        summary.delete()
        return redirect("profiles:list")
    if action in ("split", "join"):
        definition = replace(definition, splits_mtix=action == "split")
    elif "remove" in request.POST:
        kept = (each for each in definition.headings if each != request.POST["remove"])
        definition = replace(definition, headings=tuple(kept))
    elif text := " ".join(request.POST.get("heading", "")[:200].replace("\0", "").split()):
        with add_error_to_messages(request):
            definition = _add_heading(request, definition, text)
    actions.save_summary(summary, definition=definition, user=request.user)
    return redirect(summary)


def _add_heading(request: Request, definition: Definition, text: str) -> Definition:
    """A heading that the vocabulary lacks is kept, because newer records may have it."""
    if len(definition.headings) >= MAX_CHOSEN_HEADINGS:
        raise UserError(
            f"A summary can have {MAX_CHOSEN_HEADINGS} chosen headings; remove one first.",
            code="too_many_headings",
        )
    descriptor = resolve_id_or_name(load_current_vocabulary(), text)
    if not descriptor:
        messages.warning(
            request, f"“{text}” is not in the loaded MeSH. If its row is empty, check the spelling."
        )
    headings = dict.fromkeys([*definition.headings, descriptor.name if descriptor else text])
    return replace(definition, headings=tuple(headings))
