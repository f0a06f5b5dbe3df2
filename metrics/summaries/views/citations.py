from typing import Any

import msgspec
from django.http import Http404

from metrics.summaries.pages import SummaryPage
from metrics.summaries.views.results import render_summary_page
from mtifl_eval.accounts.access import Request
from mtifl_eval.citations.models import Journal
from mtifl_eval.reporting.pages import paginate_rows
from surveys.review.items import MAX_CITATIONS


@render_summary_page("summaries/citations.html", has_report=False)
def list_citations(request: Request, shown: SummaryPage) -> dict[str, Any]:
    from metrics.summaries import arrays, drilldown  # these import NumPy

    result, parameters = shown.result, request.GET
    rows = result.index_rows()
    if "row" in parameters and parameters["row"] not in rows:
        rows = shown.load_all_headings().result.index_rows()
    choices: dict[str, dict[str, Any]] = {
        "group": {group.name: group.name for group in result.groups},
        "row": rows,
        "shared": {each.group: each for each in result.comparisons if each.shared},
    }
    try:
        values = {key: choices[key][parameters[key]] for key in choices if key in parameters}
        values |= {
            key: int(parameters[key][:9]) for key in ("year", "journal") if key in parameters
        }
    except (KeyError, ValueError):
        raise Http404 from None
    filters = drilldown.CitationFilter(
        lacks_row="without" in parameters, issue=parameters.get("issue"), **values
    )
    stored = arrays.StoredArrays(shown.summary)
    indexes = drilldown.find_rows(stored, result, filters)
    page = paginate_rows(request, indexes)
    pmids = drilldown.draw_pmids(stored, indexes, MAX_CITATIONS)
    definition = shown.summary.get_computed_definition()
    selection = definition.build_selections().get(filters.group, definition.scope)
    return {
        "filters": filters,
        "overlap": filters.shared or choices["shared"].get(filters.group),
        "journal": filters.journal and Journal.objects.filter(pk=filters.journal).first(),
        "page": page,
        "table": drilldown.build_citation_table(stored, result, indexes, list(page), filters.row),
        # Sources can have different terms for one citation, and a screening shows one of them.
        "can_screen": bool(pmids) and (filters.group or definition.group_by != "source"),
        "screening_pmids": " ".join(map(str, pmids)),
        "screening_limit": MAX_CITATIONS if len(pmids) == MAX_CITATIONS else None,
        "screening_selection": msgspec.json.encode(selection).decode(),
    }
