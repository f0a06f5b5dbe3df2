import re
from typing import Any

import msgspec
from django import forms
from django.db.models import Q
from django.http import QueryDict
from django.urls import reverse_lazy

from mtifl_eval.citations import queries
from mtifl_eval.citations.forms import UNKNOWN_METHOD
from mtifl_eval.citations.models import Journal
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core.view_errors import raise_as_validation_error
from mtifl_eval.mesh.queries import load_current_vocabulary
from mtifl_eval.search import tree
from mtifl_eval.search.syntax.headings import HeadingResolver
from mtifl_eval.search.syntax.strategy import SYNTAX_NAMES

MAX_JOURNALS = 200


class SearchForm(forms.Form):
    """The query and its filters. Other pages can link to a `selection`, given as JSON."""

    q = forms.CharField(
        label="Query, strategy or PMIDs",
        required=False,
        strip=False,
        help_text="Shift+Enter starts a new line.",
        widget=forms.Textarea(
            {"spellcheck": "false", "placeholder": "exp Animals/ not Humans/", "rows": 2}
        ),
    )
    heading = forms.CharField(
        required=False,
        max_length=200,
        widget=forms.TextInput(attrs={"data-mesh-typeahead": reverse_lazy("mesh:suggest")}),
    )
    journal = forms.CharField(
        required=False, max_length=300, widget=forms.TextInput(attrs={"list": "journals"})
    )
    year = forms.CharField(
        required=False, widget=forms.TextInput(attrs={"placeholder": "2019-2021"})
    )
    method = forms.ChoiceField(label="Indexing method", required=False)
    source = forms.ChoiceField(required=False)
    batch = forms.TypedChoiceField(required=False, coerce=int, empty_value=None)
    syntax = forms.ChoiceField(required=False, choices=list(SYNTAX_NAMES.items()))
    without = forms.RegexField(r"^[0-9]{1,4}(,[0-9]{1,4})*$", required=False)
    selection = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: QueryDict, methods: list[tuple[str, str]]) -> None:
        super().__init__(data)
        sources = [(source.name, source.name) for source in queries.get_used_sources()]
        choices: dict[str, Any] = {
            "method": [("", "Any"), *methods],
            "source": [("", "Any reference"), *sources],
            "batch": [("", "Any"), *queries.get_imported_batches().values_list("pk", "name")],
        }
        for name, options in choices.items():
            self.fields[name].choices = options  # type: ignore[attr-defined]
        self.fields["q"].widget.attrs["rows"] = min(max(data.get("q", "").count("\n") + 1, 2), 6)

    def clean_heading(self) -> tree.Node | None:
        if not (name := self.cleaned_data["heading"]):
            return None
        with raise_as_validation_error():
            resolver = HeadingResolver(load_current_vocabulary())
            return resolver.build_heading_match(name, 0, [], explode=False)

    def clean_journal(self) -> tuple[int, ...]:
        if not (text := self.cleaned_data["journal"]):
            return ()
        for match in (Q(name__iexact=text) | Q(nlm_id=text), Q(name__icontains=text)):
            ids = tuple(Journal.objects.filter(match).values_list("pk", flat=True))
            if len(ids) > MAX_JOURNALS:
                raise forms.ValidationError(f"{len(ids):,} journals match; type more of the name.")
            if ids:
                return ids
        raise forms.ValidationError("No stored journal has this in its name.")

    def clean_year(self) -> list[int]:
        if not (text := self.cleaned_data["year"]):
            return []
        year = "(1[5-9][0-9]{2}|2[01][0-9]{2})"
        if not (match := re.fullmatch(rf"{year}(?:\s*(?:[-–:]|to)\s*{year})?", text)):
            raise forms.ValidationError("Enter a year, or a range such as 2019-2021.")
        return sorted([int(match[1]), int(match[2] or match[1])])

    def clean_without(self) -> list[int]:
        return [int(number) for number in self.cleaned_data["without"].split(",") if number]

    def clean_selection(self) -> Selection:
        try:
            selection = msgspec.json.decode(self.cleaned_data["selection"] or "{}", type=Selection)
        except msgspec.DecodeError as error:
            raise forms.ValidationError(f"The parameter “selection” is invalid: {error}.") from None
        numbers = [*selection.batches, *selection.journals, selection.year_from, selection.year_to]
        texts = [selection.source, *selection.methods, *map("".join, selection.labels)]
        if any(abs(number or 0) >= 2**31 for number in numbers) or "\0" in "".join(texts):
            raise forms.ValidationError("The parameter “selection” has a value out of range.")
        return selection

    def list_parameter_errors(self) -> list[Any]:
        """Return the errors that have no visible field to appear beside."""
        errors = [*self.non_field_errors(), *self["selection"].errors]
        invalid = [name for name in ("syntax", "without") if name in self.errors]
        return errors + [f"The parameter “{name}” is invalid." for name in invalid]

    def build_selection(self) -> Selection:
        """Return `selection`, with the filters that are filled in replacing its own."""
        data = self.cleaned_data
        filters = {
            "source": data["source"],
            "journals": data["journal"],
            "batches": data["batch"] and (data["batch"],),
            "methods": data["method"]
            and ("" if data["method"] == UNKNOWN_METHOD else data["method"],),
            **dict(zip(("year_from", "year_to"), data["year"], strict=False)),
        }
        changes = {name: value for name, value in filters.items() if value}
        return msgspec.structs.replace(data["selection"], **changes)
