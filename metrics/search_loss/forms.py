"""One form for each kind of analysis. `build_definition` returns arguments of `create_analysis`."""

from typing import Any

from django import forms
from django.urls import reverse_lazy
from django.utils.text import Truncator

from metrics.search_loss.calculation.titles import build_heading_query, build_title_query
from metrics.search_loss.models import Kind
from metrics.search_loss.presets import PRESETS, find_preset
from metrics.search_loss.queries import list_searchable_comparisons
from mtifl_eval.citations.formats.pmids import parse_pmids
from mtifl_eval.core.text import format_count
from mtifl_eval.core.view_errors import raise_as_validation_error
from mtifl_eval.mesh.queries import load_current_vocabulary
from mtifl_eval.mesh.vocabulary import Descriptor
from mtifl_eval.search.fields import QueryField
from mtifl_eval.search.running import is_pmid_list
from mtifl_eval.search.syntax.headings import HeadingResolver


class ReferenceField(QueryField):
    def validate_query(self, text: str) -> None:
        if is_pmid_list(text):
            parse_pmids(text)
        else:
            super().validate_query(text)


def _describe_query(query: str) -> str:
    first_line, *others = filter(str.strip, query.splitlines())
    if not others:
        return first_line
    return f"{Truncator(first_line).chars(60)} and {format_count(len(others), 'more line')}"


class OverlapForm(forms.Form):
    query = QueryField(label="MeSH query", placeholder="Acetaminophen[mh]")
    reference = ReferenceField(
        label="Text query, or PMIDs known to be relevant",
        placeholder="acetaminophen[tiab] OR paracetamol[tiab]",
        help_text="The citations that the MeSH query should find.",
    )

    def build_definition(self) -> dict[str, Any]:
        query, reference = self.cleaned_data["query"], self.cleaned_data["reference"]
        preset = find_preset(query, reference)
        name = preset.name if preset else _describe_query(query)
        return {"kind": Kind.OVERLAP, "name": name, **self.cleaned_data}


class FirstLineForm(forms.Form):
    comparison = forms.ModelChoiceField(
        list_searchable_comparisons(),
        empty_label=None,
        help_text="The strategy runs on whole term sets, so comparisons with a cut-off or "
        "“missing as empty” are not listed.",
    )
    query = QueryField(label="Query or strategy", placeholder="exp Neoplasms/ and Humans/")

    def build_definition(self) -> dict[str, Any]:
        query = self.cleaned_data["query"]
        name = {it.query: it.name for it in PRESETS.values()}.get(query) or _describe_query(query)
        return {"kind": Kind.FIRST_LINE, "name": name, **self.cleaned_data}


class TitlesForm(forms.Form):
    heading = forms.CharField(
        required=False,
        max_length=200,
        help_text="Leave it empty to rank all headings.",
        widget=forms.TextInput(attrs={"data-mesh-typeahead": reverse_lazy("mesh:suggest")}),
    )

    def clean_heading(self) -> Descriptor | None:
        if not (vocabulary := load_current_vocabulary()):
            raise forms.ValidationError("This needs a MeSH vocabulary, and none is loaded.")
        if not (name := self.cleaned_data["heading"].strip("*")):
            return None
        resolver = HeadingResolver(vocabulary)
        with raise_as_validation_error():
            resolver.build_heading_match(name, 0, [], explode=False)  # names the nearest headings
        if descriptor := resolver.find_descriptor(name) or resolver.find_exact(f"{name}s"):
            return descriptor
        raise forms.ValidationError(f"“{name}” is not a heading in the loaded MeSH.")

    def build_definition(self) -> dict[str, Any]:
        descriptor, vocabulary = self.cleaned_data["heading"], load_current_vocabulary()
        if not (descriptor and vocabulary):
            return {"kind": Kind.TITLES, "name": "Named in the title but not indexed"}
        return {
            "kind": Kind.OVERLAP,
            "name": f"{descriptor.name}: named in the title but not indexed",
            "query": build_heading_query(descriptor),
            "reference": build_title_query(vocabulary, descriptor),
        }


FORMS_BY_KIND: dict[str, type[OverlapForm | FirstLineForm | TitlesForm]] = {
    Kind.OVERLAP: OverlapForm,
    Kind.FIRST_LINE: FirstLineForm,
    Kind.TITLES: TitlesForm,
}
