"""Results pages for studies and uploads. `StudyResultSource` enforces the blind."""

import io
from collections.abc import Sequence
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from metrics.rating_results import actions, descriptions, export, sections
from metrics.rating_results.forms import RatingsUploadForm
from metrics.rating_results.models import RatingsUpload
from metrics.rating_results.preview import edit_mapping
from metrics.rating_results.report import build_report
from metrics.rating_results.sources import ResultSource, StudyResultSource, UploadResultSource
from mtifl_eval.accounts import audit
from mtifl_eval.accounts.access import Request, allow_roles
from mtifl_eval.accounts.models import Role
from mtifl_eval.accounts.renaming import build_rename_view
from mtifl_eval.core.errors import UserError
from mtifl_eval.reporting.pages import (
    build_file_response,
    build_report_response,
    build_report_urls,
    build_spreadsheet_response,
    paginate_rows,
    render_page,
)
from mtifl_eval.reporting.spreadsheets import write_xlsx
from surveys.rating.blinding import authorize_arm_access
from surveys.rating.models import Study
from surveys.rating.views.decorators import offer_to_lift_blind

TABS = {
    "": "Summary",
    "differences": "Differences",
    "roy": "Average ratings",
    "raters": "Raters",
    "citations": "Citations",
    "design": "Design and export",
}
XLSX_CONTENT_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def _get_source(request: Request, kind: str, pk: int) -> ResultSource:
    if kind == "study":
        return StudyResultSource(get_object_or_404(Study, pk=pk), request.user)
    return UploadResultSource(get_object_or_404(RatingsUpload, pk=pk))


@allow_roles(Role.HEAD)
@offer_to_lift_blind
def show_results(request: Request, pk: int, kind: str, tab: str) -> HttpResponse:
    source = _get_source(request, kind, pk)
    if isinstance(source, UploadResultSource):
        if tab == "design" and "mapping" in request.GET:
            return edit_mapping(request, source.upload)
        if source.upload.is_unconfirmed:
            return redirect(source.upload.get_mapping_url())
    if (
        isinstance(source, StudyResultSource)
        and "HX-Request" in request.headers
        and request.GET.get("shown") == source.version
    ):
        return HttpResponse(status=204)
    context: dict[str, Any] = {"source": source, "tab": tab, "label": TABS[tab]}
    if not (analysis := source.analysis):
        return render_page(request, "rating_results/pending.html", context)

    def paginate_journals(names: list[str]) -> Sequence[str]:
        context["page"] = paginate_rows(request, names, sections.JOURNALS_PER_PAGE)
        return context["page"].object_list

    elements: sections.ReportElements = []
    if tab == "differences":
        journals = paginate_journals(sections.list_tested_journals(analysis))
        elements = sections.build_differences_section(analysis, journals)
        context["tests"] = sections.build_tests_section(analysis, journals)
    elif tab == "roy":
        journals = paginate_journals(sections.list_rated_journals(analysis))
        elements = sections.build_averages_section(analysis, journals)
    elif tab == "raters":
        tested = paginate_journals(sections.list_tested_journals(analysis))
        elements = sections.build_raters_section(source, analysis, tested, source.get_rater_names())
    elif tab == "citations":
        names = source.get_rater_names()
        elements = sections.build_citations_section(source, analysis, names)
    elif tab == "design" and isinstance(source, StudyResultSource):
        elements = [export.build_codebook([source.study])]
    elif not tab and analysis.ratings:
        elements = sections.build_summary_section(analysis)
    context |= {
        "analysis": analysis,
        "report_urls": build_report_urls(source.build_url("report")),
        "citations_url": source.build_url("citations"),
        "headline": descriptions.format_headline(analysis),
        "by_journal": descriptions.describe_journal_verdicts(analysis),
        "sample_description": descriptions.describe_sample(analysis),
        "elements": elements,
        "tabs": [
            (name, label, source.build_url(name))
            for name, label in TABS.items()
            if name != "differences" or len(analysis.arms) > 1
        ],
    }
    return render_page(request, "rating_results/page.html", context)


@allow_roles(Role.HEAD)
@offer_to_lift_blind
def download_report(request: Request, pk: int, kind: str) -> HttpResponse:
    """The report lists citations, so it has its own route, which route_allowlist.py omits."""
    source = _get_source(request, kind, pk)
    if not source.analysis:
        raise UserError(
            "The results are not ready. Try again when the results page shows them.",
            code="results_not_ready",
        )
    detail = f"Exported the report of {source.kind.title()} {source.pk}."
    audit.record_event(request.user, f"{source.kind}.exported", detail)
    extension = "docx" if request.GET.get("download") == "report.docx" else "html"
    return build_report_response(build_report(source, source.analysis), extension)


@allow_roles(Role.HEAD)
@offer_to_lift_blind
def download_ratings(request: Request, pk: int) -> HttpResponse:
    study = get_object_or_404(Study.objects.exclude(opened_at=None), pk=pk)
    authorize_arm_access(study, request.user)
    rows = export.export_ratings([study], include_names="names" in request.GET, user=request.user)
    if request.GET.get("format") != "xlsx":
        return build_spreadsheet_response(f"study-{pk}-ratings.csv", rows)
    workbook = io.BytesIO()
    write_xlsx({"Ratings": rows, "Codebook": export.build_codebook([study]).values()}, workbook)
    return build_file_response(f"study-{pk}-ratings.xlsx", workbook.getvalue(), XLSX_CONTENT_TYPE)


@allow_roles(Role.HEAD)
def list_uploads(request: Request) -> HttpResponse:
    form = RatingsUploadForm(request.POST or None, request.FILES or None)
    if form.is_valid():
        upload = actions.create_upload(**form.cleaned_data, user=request.user)
        return redirect(upload.get_mapping_url())
    page = paginate_rows(request, RatingsUpload.objects.defer("data").select_related("job"))
    return render(request, "rating_results/uploads.html", {"form": form, "page": page})


@allow_roles(Role.HEAD)
@require_POST
def remove_upload(request: Request, pk: int) -> HttpResponse:
    upload = get_object_or_404(RatingsUpload.objects.defer("data"), pk=pk)
    actions.remove_upload(upload, request.user)
    messages.success(request, f"Removed {upload.name}.")
    return redirect("results:uploads")


rename_upload = build_rename_view(RatingsUpload, "upload", Role.HEAD)
