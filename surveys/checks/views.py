from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import urlencode
from django.views.decorators.http import require_POST

from mtifl_eval.accounts.access import Request, allow_roles
from mtifl_eval.accounts.models import Role
from mtifl_eval.accounts.renaming import build_rename_view
from mtifl_eval.citations.blind import exclude_hidden
from mtifl_eval.citations.models import Journal
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.view_errors import add_error_to_form
from mtifl_eval.reporting.pages import paginate_rows, render_page
from mtifl_eval.search.fields import read_linked_query
from mtifl_eval.search.links import build_search_url
from surveys.checks import actions, custom_rules, queries, tables
from surveys.checks.forms import CustomRuleForm, FindingFilterForm, SendFindingsForm
from surveys.checks.models import CustomRule, Result
from surveys.checks.rules import RULES
from surveys.disclosure import match_disclosed
from surveys.review.queries import get_audit_queue

FINDINGS_PER_PAGE = 20


@allow_roles(Role.HEAD, Role.SENIOR, Role.ADMIN)
def show_checks(request: Request) -> HttpResponse:
    state = {
        "is_stale": not queries.is_current(),
        "job": queries.get_active_job(),
        "failed_rules": CustomRule.objects.exclude(error=""),
    }
    sources = queries.list_checked_sources()
    if not sources:
        return render(request, "checks/index.html", state)
    form = FindingFilterForm(request.GET, sources=sources)
    form.is_valid()
    source, filters = form.get_source(), form.cleaned_data
    batch, journal_id, rule = filters.get("batch"), filters.get("journal"), filters.get("rule", "")
    batch_id = batch.pk if batch else None
    all_findings, findings = form.filter_findings(by_rule=False), form.filter_findings()
    user, is_disclosed = request.user, match_disclosed(request.user, "pmid")
    # Any finding can be sent to the audit queue, so a senior indexer must opt in to seeing it.
    undisclosed = all_findings.filter(~is_disclosed) if user.is_senior else findings.none()
    disclosable = exclude_hidden(undisclosed, user, "pmid")
    listed = queries.filter_listed_findings(findings, user)

    if request.method == "POST":
        if "disclose" in request.POST:
            actions.record_finding_disclosures(disclosable, user)
        else:
            _send_findings(request, findings)
        return redirect(request.get_full_path())

    query = {"source": source.pk, "batch": batch_id, "journal": journal_id, "rule": rule}

    def build_url(**changes: Any) -> str:
        parameters = [item for item in (query | changes).items() if item[1] not in (None, "")]
        return f"{request.path}?{urlencode(parameters)}"

    count_rows = queries.get_count_rows(source, journal_id, batch_id)
    # Rates by method could reveal the method of an undisclosed finding, so they are then pooled.
    undisclosed_count, disclosable_count = undisclosed.count(), disclosable.count()
    by_method = not undisclosed_count
    methods = queries.sum_counts(count_rows, "method" if by_method else "source_id")
    queued_count = undisclosed_count - disclosable_count
    unsent = actions.list_unsent_findings(findings) if user.is_head else []
    page = paginate_rows(request, listed, FINDINGS_PER_PAGE)
    totals, shown_form = queries.add_totals(methods), FindingFilterForm(query, sources=sources)
    shown_form.remove_unbroken_rules(totals)
    context = {
        "form": shown_form,
        "source": source,
        "journal": Journal.objects.filter(pk=journal_id).first() if journal_id else None,
        "all_journals": build_url(journal=None) if journal_id is not None else "",
        "totals": totals,
        "finding_rate": tables.format_finding_rate(totals["failing"] / (totals["checked"] or 1)),
        "by_rule": tables.build_rule_table(methods, build_url),
        "findings": tables.build_findings_table(page, listed) if by_method or page else None,
        "page": page,
        "accept_url": build_url().replace(request.path, reverse("corrections:accept"), 1),
        "is_custom_rule": bool(rule) and rule not in RULES,
        "unsent": [term_set_id for term_set_id, _ in unsent],
        "disclosable_count": disclosable_count,
        "queued_count": queued_count,
        "queue": get_audit_queue() if queued_count else None,
    }
    if journal_id is None:
        context["by_journal"] = tables.build_journal_rates_table(count_rows, build_url, by_method)
    return render_page(request, "checks/index.html", state | context)


def _send_findings(request: Request, findings: QuerySet[Result]) -> None:
    if not request.user.is_head:
        raise PermissionDenied
    if not (form := SendFindingsForm(request.POST)).is_valid():
        message = "The form names no findings to send. Reload the page and try again."
        raise UserError(message, code="no_findings_selected")
    offered = findings.filter(term_set_id__in=form.cleaned_data["term_sets"])
    if count := actions.send_to_review(offered):
        messages.success(request, f"Sent {count:,} to the review queue.")
    else:
        messages.info(request, "Those findings have already been sent to review.")


@allow_roles(Role.HEAD, Role.ADMIN)
def manage_custom_rules(request: Request) -> HttpResponse:
    data = request.POST if request.method == "POST" else None
    form = CustomRuleForm(data, initial={"query": read_linked_query(request.GET)})
    if form.is_valid():
        with add_error_to_form(form):
            rule = custom_rules.create_rule(**form.cleaned_data, user=request.user)
            messages.success(request, f"Added “{rule}”. Every stored citation is checked again.")
            return redirect("checks:index")
    rules = [(rule, build_search_url(rule.query)) for rule in CustomRule.objects.all()]
    return render(request, "checks/rules.html", {"form": form, "rules": rules})


rename_custom_rule = build_rename_view(
    CustomRule,
    "custom rule",
    Role.HEAD,
    Role.ADMIN,
    return_route="checks:rules",
    after_rename=lambda rule, old_name: custom_rules.enqueue_checks(),
)


@require_POST
@allow_roles(Role.HEAD, Role.ADMIN)
def delete_custom_rule(request: Request, pk: int) -> HttpResponse:
    rule = get_object_or_404(CustomRule, pk=pk)
    custom_rules.delete_rule(rule=rule, user=request.user)
    messages.success(request, f"Deleted “{rule}”.")
    return redirect("checks:rules")
