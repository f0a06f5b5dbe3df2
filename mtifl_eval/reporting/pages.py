"""Serves a page's tables and charts as downloads, from the view that renders the page.

`?download=KEY.csv` runs the same view, so a download has its page's filters and access rules.
"""

from __future__ import annotations

import dataclasses
import io
import tempfile
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from django.conf import settings
from django.core.paginator import Page, Paginator
from django.http import FileResponse, Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from mtifl_eval.reporting.charts import WIDTHS, Chart
from mtifl_eval.reporting.report import Report
from mtifl_eval.reporting.report_html import render_html
from mtifl_eval.reporting.spreadsheets import write_csv, write_xlsx
from mtifl_eval.reporting.tables import Rows, Table

CHART_BATCH_NAME = "charts.json"
DOCX_CONTENT_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
MAX_FILE_NAME_LENGTH = 60


def render_page(
    request: HttpRequest,
    template: str,
    context: Mapping[str, Any],
    build_report: Callable[[], Report] | None = None,
) -> HttpResponse:
    """Like `render`, for a context that holds tables or charts, at any depth.

    With `build_report`, the page's header links to `?download=report.html` and `report.docx`.
    """
    if "download" not in request.GET:
        if build_report:
            urls = {it: build_download_url(request, f"report.{it}") for it in ("html", "docx")}
            context = {**context, "report_urls": urls}
        return render(request, template, context)
    name = request.GET["download"]
    key, _, extension = name.rpartition(".")
    if build_report and name in ("report.html", "report.docx"):
        return build_report_response(build_report(), extension)
    if name == CHART_BATCH_NAME:
        return _build_chart_batch_response(request, context)
    for element in iter_elements(context):
        if element.key != key:
            continue
        if isinstance(element, Table) and extension in ("csv", "xlsx"):
            return build_spreadsheet_response(name, element.values())
        if isinstance(element, Chart) and extension == "svg":
            return build_file_response(name, element.render_svg_file(), "image/svg+xml")
        if isinstance(element, Chart) and extension == "png":
            return build_file_response(name, element.render_png(), "image/png")
    raise Http404


def _build_chart_batch_response(request: HttpRequest, context: Mapping[str, Any]) -> HttpResponse:
    """Map each `?chart=KEY:WIDTH` to its SVG, so that the view runs once for all of its charts."""
    requested = set(request.GET.getlist("chart"))
    return JsonResponse(
        {
            name: element.render_svg(width)
            for element in iter_elements(context)
            for width in WIDTHS
            if isinstance(element, Chart) and (name := f"{element.key}:{width}") in requested
        }
    )


def build_report_urls(path: str) -> dict[str, str]:
    """Return `report_urls`, for a page whose report is served by another route, at `path`."""
    return {extension: f"{path}?download=report.{extension}" for extension in ("html", "docx")}


def build_report_response(report: Report, extension: str) -> HttpResponse:
    """Return `report` as a download. `extension` is "html" or "docx"."""
    stem = slugify(report.title, allow_unicode=True)[:MAX_FILE_NAME_LENGTH].strip("-")
    name = f"{stem}.{extension}" if "report" in stem else f"{stem}-report.{extension}".lstrip("-")
    if extension == "html":
        return build_file_response(name, render_html(report), "text/html; charset=utf-8")
    from mtifl_eval.reporting.report_docx import render_docx

    return build_file_response(name, render_docx(report), DOCX_CONTENT_TYPE)


def build_download_url(request: HttpRequest, name: str) -> str:
    query = request.GET.copy()
    query["download"] = name
    return f"{request.path}?{query.urlencode()}"


def iter_elements(value: Any) -> Iterator[Table | Chart]:
    if isinstance(value, Table):
        yield value
    elif isinstance(value, Chart):
        yield value
        yield from iter_elements(value.table)
    elif isinstance(value, Mapping):
        yield from iter_elements(list(value.values()))
    elif isinstance(value, list | tuple):
        for each in value:
            yield from iter_elements(each)
    elif dataclasses.is_dataclass(value):
        yield from iter_elements([getattr(value, each.name) for each in dataclasses.fields(value)])


def format_download_name(name: str) -> str:
    return f"demo-invented-{name}" if settings.DEMO else name


def build_file_response(name: str, content: str | bytes, content_type: str) -> HttpResponse:
    disposition = content_disposition_header(True, format_download_name(name))
    return HttpResponse(content, content_type, headers={"Content-Disposition": disposition})


def build_spreadsheet_response(name: str, rows: Rows) -> Any:
    """Return `rows`, header first, as a CSV or xlsx download, according to the suffix of `name`."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
    if name.endswith(".xlsx"):
        write_xlsx({"Table": rows}, file)
    else:
        # Excel reads a CSV as UTF-8 only if it opens with a byte-order mark.
        text = io.TextIOWrapper(file, "utf-8-sig", newline="")
        write_csv(rows, text)
        text.detach()
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename=format_download_name(name))


def paginate_rows(request: HttpRequest, rows: Any, size: int = 50) -> Page[Any]:
    """Return the page of `rows` that `?page=` selects. pager.html renders its links."""
    return Paginator(rows, size).get_page(request.GET.get("page"))
