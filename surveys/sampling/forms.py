from typing import Any

from django import forms

from mtifl_eval.citations.formats.pmids import parse_pmids
from mtifl_eval.core.view_errors import raise_as_validation_error
from surveys.sampling.actions import MAX_SAMPLE_SIZE
from surveys.sampling.draw import SamplingPlan, generate_seed


class CitationsForm(forms.Form):
    """Draw citations or paste them. Render it with sampling/_citations.html."""

    how = forms.ChoiceField(
        label="Citations",
        choices=[("draw", "Draw at random"), ("paste", "Paste PMIDs")],
        initial="draw",
        widget=forms.RadioSelect,
    )
    size = forms.IntegerField(
        label="How many citations",
        min_value=1,
        max_value=MAX_SAMPLE_SIZE,
        required=False,
        initial=100,
    )
    spread = forms.ChoiceField(
        label="Spread evenly",
        choices=[("", "No"), ("journal", "By journal"), ("issue", "By journal and issue")],
        required=False,
    )
    journal_count = forms.IntegerField(
        label="Number of journals",
        min_value=1,
        max_value=MAX_SAMPLE_SIZE,
        required=False,
        widget=forms.NumberInput({"placeholder": "All"}),
    )
    per_issue = forms.IntegerField(
        label="From each issue", min_value=1, max_value=MAX_SAMPLE_SIZE, required=False, initial=2
    )
    seed = forms.IntegerField(
        min_value=0,
        max_value=2**31 - 1,
        required=False,
        widget=forms.NumberInput({"placeholder": "A new one"}),
    )
    pmids = forms.CharField(
        label="PMIDs",
        required=False,
        widget=forms.Textarea({"rows": 4}),
        help_text="One a line, or with spaces or commas between them.",
    )

    def clean_seed(self) -> int:
        seed = self.cleaned_data["seed"]
        return generate_seed() if seed is None else seed

    def clean_pmids(self) -> list[int]:
        if self.cleaned_data.get("how") != "paste":
            return []
        with raise_as_validation_error():
            return parse_pmids(self.cleaned_data["pmids"])

    def get_required_fields(self) -> list[str]:
        """Return the names of the fields that the choice in `how` requires."""
        data = self.cleaned_data
        if data.get("how") == "draw":
            return ["size", "per_issue"] if data.get("spread") == "issue" else ["size"]
        return ["pmids"] if data.get("how") == "paste" else []

    def clean(self) -> None:
        for name in self.get_required_fields():
            if name not in self.errors and not self.cleaned_data[name]:
                self.add_error(name, self.fields[name].error_messages["required"])

    def build_plan(self) -> SamplingPlan:
        data = self.cleaned_data
        return SamplingPlan(
            size=data["size"],
            seed=data["seed"],
            by_journal=bool(data["spread"]),
            journals=data["journal_count"] if data["spread"] else None,
            per_issue=data["per_issue"] if data["spread"] == "issue" else None,
        )

    @staticmethod
    def build_initial(plan: SamplingPlan) -> dict[str, Any]:
        return {
            "size": plan.size,
            "spread": "issue" if plan.per_issue else "journal" if plan.by_journal else "",
            "journal_count": plan.journals,
            "per_issue": plan.per_issue or 2,
        }


class SampleForm(CitationsForm):
    name = forms.CharField(max_length=200)
    # Where `pmids` came from. The search page sets it.
    description = forms.CharField(required=False, widget=forms.HiddenInput)
