from typing import Any

from django import forms

from mtifl_eval.citations.formats.pmids import parse_pmids
from mtifl_eval.citations.forms import list_source_choices
from mtifl_eval.core.view_errors import raise_as_validation_error


class PracticeItemsForm(forms.Form):
    pmids = forms.CharField(
        label="PMIDs",
        widget=forms.Textarea({"rows": 2}),
        help_text="One a line, or with spaces or commas between them.",
    )
    source = forms.ChoiceField(label="Terms from", required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        fields: dict[str, Any] = self.fields
        fields["source"].choices = list_source_choices()

    def clean_pmids(self) -> list[int]:
        with raise_as_validation_error():
            return parse_pmids(self.cleaned_data["pmids"])
