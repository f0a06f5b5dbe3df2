import json
from datetime import MAXYEAR
from functools import cached_property
from typing import Any

from django import forms

from mtifl_eval.citations import queries
from mtifl_eval.citations.choices import (
    CHOICE_LOADERS,
    ChoiceList,
    format_label,
    search_choices,
)
from mtifl_eval.citations.selection import Selection, get_query_engine
from mtifl_eval.core.view_errors import raise_as_validation_error

# The form value of an unknown method. Its stored value is empty, which a form reads as no choice.
UNKNOWN_METHOD = "-"


def list_method_choices() -> list[tuple[str, str]]:
    methods = queries.sort_methods(queries.list_used_methods())
    return [(method or UNKNOWN_METHOD, method or "Unknown") for method in methods]


def _build_date_input() -> forms.DateInput:
    return forms.DateInput(attrs={"type": "date"}, format="%Y-%m-%d")


class SearchedBoundField(forms.BoundField):
    @cached_property
    def choice_list(self) -> ChoiceList:
        checked_values = [str(value) for value in self.value() or ()]
        return search_choices(CHOICE_LOADERS[self.name](), self.html_name, checked_values)


class SearchedChoiceField(forms.TypedMultipleChoiceField):
    """Any number of the batches, journals or labels. Render it with citations/_choice_search.html.

    `kind` is a key of CHOICE_LOADERS, and must also be the field's name in its form.
    """

    bound_field_class = SearchedBoundField

    def __init__(self, kind: str, **kwargs: Any) -> None:
        super().__init__(required=False, **kwargs)
        self.kind = kind

    def validate(self, value: list[str]) -> None:
        if value and set(value) - {choice.value for choice in CHOICE_LOADERS[self.kind]()}:
            raise forms.ValidationError(
                "One of your choices has no citations any more. Choose again.",
                code="invalid_choice",
            )


def list_source_choices() -> list[tuple[str, str]]:
    sources = [(source.name, source.name) for source in queries.get_used_sources()]
    return [("", "Any reference source"), *sources]


class SelectionForm(forms.Form):
    """Edits a Selection. Render it with citations/_selection.html.

    Each instance on a page needs its own `prefix`.
    """

    offers_journals = True

    source = forms.ChoiceField(required=False)
    methods = forms.MultipleChoiceField(
        label="Indexing method", required=False, widget=forms.CheckboxSelectMultiple
    )
    year_from = forms.IntegerField(
        label="From year", required=False, min_value=1000, max_value=MAXYEAR
    )
    year_to = forms.IntegerField(label="To year", required=False, min_value=1000, max_value=MAXYEAR)
    query = forms.CharField(
        label="Matching a search",
        required=False,
        help_text="A query or a whole strategy, in PubMed or Ovid syntax.",
        widget=forms.Textarea(
            {"rows": 2, "spellcheck": "false", "placeholder": 'Asthma[mh] AND "Lancet"[ta]'}
        ),
    )
    batches = SearchedChoiceField("batches", coerce=int)
    journals = SearchedChoiceField("journals", coerce=int)
    labels = SearchedChoiceField("labels", label="Spreadsheet labels")
    date_from = forms.DateField(label="Snapshots from", required=False, widget=_build_date_input())
    date_to = forms.DateField(label="Snapshots to", required=False, widget=_build_date_input())
    snapshot = forms.ChoiceField(
        label="If several match, take",
        required=False,
        choices=[("latest", "The latest"), ("earliest", "The earliest")],
    )

    def __init__(self, *args: Any, selection: Selection | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        fields: dict[str, Any] = self.fields
        fields["source"].choices = list_source_choices()
        fields["methods"].choices = list_method_choices()
        for name in ("year_from", "year_to"):
            self.fields[name].widget.attrs["placeholder"] = "Any"
        if selection:
            self.initial.update(selection.to_json())
            self.initial["methods"] = [method or UNKNOWN_METHOD for method in selection.methods]
            self.initial["labels"] = [format_label(*label) for label in selection.labels]

    def clean_query(self) -> str:
        # Browsers send CRLF, and a selection's hash must not depend on that.
        query = "\n".join(self.cleaned_data["query"].splitlines())
        if query:
            with raise_as_validation_error():
                get_query_engine().validate_query(query)
        return query

    def clean(self) -> None:
        for start, end in (("year_from", "year_to"), ("date_from", "date_to")):
            first, last = self.cleaned_data.get(start), self.cleaned_data.get(end)
            if first and last and first > last:
                self.add_error(end, "The end of the range is before its start.")

    @property
    def source_methods_json(self) -> str:
        """The values of `methods` that have citations, by the value of `source`. For site.js."""
        return json.dumps(
            {
                source: sorted(method or UNKNOWN_METHOD for method in methods)
                for source, methods in queries.group_methods_by_source().items()
            }
        )

    @property
    def has_advanced_filters(self) -> bool:
        """Whether any field in the collapsed section has a non-default value."""
        names = ("batches", "journals", "labels", "query", "date_from", "date_to")
        return any(self[name].value() for name in names) or self["snapshot"].value() == "earliest"

    def build_selection(self) -> Selection:
        data = self.cleaned_data.copy()
        # Sorted, so that a selection's hash does not depend on the order of the checkboxes.
        data["methods"] = sorted("" if it == UNKNOWN_METHOD else it for it in data["methods"])
        labels = {format_label(*label): label for label in queries.list_used_labels()}
        data["labels"] = [labels[text] for text in data["labels"]]
        return Selection.from_json({name: value for name, value in data.items() if value})
