"""Lets another page open the form for a new review with its citations already chosen.

Link to `review:new_screening` or `review:new_audit` with any of these query parameters:

    query      a search, in PubMed or Ovid syntax
    sample     the id of a saved sample
    pmids      PMIDs, separated by commas or spaces
    source     the name of a source
    method     an indexing method; can be repeated
    selection  the JSON of a `Selection`, which the three filters above override
    question   the text of a screening's question

For values that are too long for a URL, POST the same fields together with `prefill=on`. That only
shows the form. `build_screening_url(query="exp Animals/ not Humans/")` returns a link.
"""

from typing import Any
from urllib.parse import urlencode

import msgspec
from django.http import QueryDict
from django.urls import reverse

from mtifl_eval.citations.queries import get_final_sources, get_machine_sources, get_used_sources
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core.errors import UserError

PREFERRED_REFERENCE_SOURCE = "MEDLINE"


def build_screening_url(selection: Selection | None = None, **parameters: Any) -> str:
    if selection is not None:
        parameters["selection"] = msgspec.json.encode(selection).decode()
    return f"{reverse('review:new_screening')}?{urlencode(parameters, doseq=True)}"


def parse_initial_values(parameters: QueryDict) -> dict[str, Any]:
    names = ("sample", "pmids", "question", "heading")
    return {name: parameters[name] for name in names if parameters.get(name)}


def choose_reference_source() -> str:
    """Return MEDLINE if it has citations, or else another source, preferably not a machine."""
    sources = get_final_sources() or get_used_sources()
    names = sorted(source.name for source in sources)
    return (
        PREFERRED_REFERENCE_SOURCE if PREFERRED_REFERENCE_SOURCE in names or not names else names[0]
    )


def choose_suggested_terms(reference_source: str) -> Selection:
    """Return a machine's terms, another source's, or else the reference's earliest snapshot."""
    for sources in (get_machine_sources(), get_used_sources()):
        if source := sources.exclude(name=reference_source).order_by("is_model", "pk").first():
            return Selection(source=source.name)
    return Selection(source=reference_source, snapshot="earliest")


def parse_selection(parameters: QueryDict) -> Selection:
    selection = Selection(source=choose_reference_source())
    if encoded := parameters.get("selection"):
        try:
            selection = msgspec.json.decode(encoded, type=Selection)
        except msgspec.DecodeError as error:
            message = f"The parameter “selection” is invalid: {error}."
            raise UserError(message, code="invalid_selection") from None
    overrides: dict[str, Any] = {
        name: parameters[name] for name in ("source", "query") if name in parameters
    }
    if "method" in parameters:
        overrides["methods"] = parameters.getlist("method")
    return Selection.from_json(selection.to_json() | overrides)
