from typing import Any

from django import forms
from more_itertools import nth
from msgspec import structs

from metrics.comparisons.forms import SingleSourceForm
from metrics.summaries.definitions import Definition
from metrics.summaries.indexing.grouping import DEFAULT_MTIX_DATE, MAX_GROUPS, group_by_period
from metrics.summaries.models import Summary
from mtifl_eval.citations.queries import get_used_sources, list_used_labels
from mtifl_eval.citations.selection import Selection, get_query_engine
from mtifl_eval.core.view_errors import add_error_to_form
from surveys.sampling.models import Sample

MAX_QUERIES = 4


def _normalize_name(name: str) -> str:
    return name.casefold().replace("–", "-")


class ProfileGroupForm(SingleSourceForm):
    name = forms.CharField(max_length=60, required=False, help_text="Optional, such as Human.")


class ProfileForm(forms.Form):
    sample = forms.ModelChoiceField(
        Sample.objects.all(), required=False, label="Citations", empty_label="All that match"
    )


class SummaryForm(forms.Form):
    """Edits a summary's name and its Definition, except the scope."""

    name = forms.CharField(max_length=200)
    group_by = forms.ChoiceField(
        widget=forms.RadioSelect,
        choices=[
            ("method", "Indexing method"),
            ("period", "Period"),
            ("query", "Query"),
            ("source", "Source"),
            ("label", "Label"),
        ],
    )
    splits_mtix = forms.BooleanField(
        label="Split Automated into before MTIX and by MTIX", required=False
    )
    mtix_date = forms.DateField(
        label="MTIX from",
        required=False,
        widget=forms.DateInput(attrs={"type": "date"}, format="%Y-%m-%d"),
        help_text="Records do not name the algorithm, so it is inferred from their completion.",
    )
    periods = forms.CharField(
        required=False,
        max_length=300,
        help_text="Years of publication, as in: -2018, 2019-2021, 2022-",
    )
    sources = forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple)
    label = forms.ChoiceField(
        required=False, help_text="A spreadsheet column. Each of its values is a group."
    )
    reference = forms.CharField(
        label="Reference group",
        required=False,
        max_length=200,
        widget=forms.TextInput(attrs={"list": "group-names", "placeholder": "The first group"}),
        help_text="The name of the group that the others are compared with.",
    )

    def __init__(self, data: Any, summary: Summary) -> None:
        self.definition = definition = summary.get_definition()
        initial = structs.asdict(definition) | {"name": summary.name}
        super().__init__(data, initial=initial | {"label": next(iter(dict(definition.labels)), "")})
        self._labels = list_used_labels()
        choices = {"sources": map(str, get_used_sources()), "label": dict(self._labels)}
        for name, values in choices.items():
            self.fields[name].choices = [(each, each) for each in values]  # type: ignore[attr-defined]
        for index in range(MAX_QUERIES):
            self.fields[f"query_{index}"] = forms.CharField(
                label=f"Query {index + 1}",
                required=False,
                initial=nth(definition.queries, index, ""),
                widget=forms.Textarea(attrs={"rows": 2, "spellcheck": "false"}),
            )
        # A grouping needs two values to compare, and a saved summary keeps its own.
        single_valued = {
            "source": len(self.fields["sources"].choices) < 2,  # type: ignore[attr-defined]
            "label": not self._labels,
        }
        group_by: Any = self.fields["group_by"]
        group_by.choices = [
            (key, label)
            for key, label in group_by.choices
            if key == definition.group_by or not single_valued.get(key)
        ]
        if summary.is_default:
            for name in ("name", "group_by"):
                self.fields[name].disabled = True

    @property
    def query_fields(self) -> list[forms.BoundField]:
        return [self[f"query_{index}"] for index in range(MAX_QUERIES)]

    def clean(self) -> None:
        data = self.cleaned_data
        if data.get("group_by") == "period":
            with add_error_to_form(self, "periods"):
                group_by_period(data.get("periods", ""))
        elif data.get("group_by") == "query":
            if not self._list_queries():
                self.add_error("query_0", "Give a query.")
            for field in self.query_fields:
                if data.get(field.name):
                    with add_error_to_form(self, field.name):
                        get_query_engine().validate_query(data[field.name])
        elif (kind := data.get("group_by")) in ("source", "label"):
            name = "sources" if kind == "source" else "label"
            count = len(data.get(name, ()) if kind == "source" else self._list_labels())
            if not 2 <= count <= MAX_GROUPS:
                self.add_error(name, f"A summary needs 2 to {MAX_GROUPS} groups, not {count}.")
        if not self.errors and data["reference"]:
            self._resolve_reference()

    def _resolve_reference(self) -> None:
        """Replace `reference` with the group name that it equals, ignoring case and dashes."""
        text = self.cleaned_data["reference"]
        names = self.build_definition(Selection()).list_group_names()
        matches = [name for name in names if _normalize_name(name) == _normalize_name(text)]
        if not matches:
            self.add_error("reference", f"“{text}” is not one of the groups: {'; '.join(names)}.")
        elif text not in matches:
            self.cleaned_data["reference"] = matches[0]

    def _list_queries(self) -> list[str]:
        queries = (self.cleaned_data.get(field.name) for field in self.query_fields)
        return list(dict.fromkeys("\n".join(query.splitlines()) for query in queries if query))

    def _list_labels(self) -> list[tuple[str, str]]:
        return [pair for pair in self._labels if pair[0] == self.cleaned_data.get("label")]

    def build_definition(self, scope: Selection) -> Definition:
        data = self.cleaned_data
        return structs.replace(
            self.definition,
            **{name: data[name] for name in ("group_by", "splits_mtix", "periods", "reference")},
            scope=scope,
            mtix_date=data["mtix_date"] or DEFAULT_MTIX_DATE,
            sources=tuple(data["sources"]),
            labels=tuple(self._list_labels()),
            queries=tuple(self._list_queries()),
        )
