import secrets
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django import forms

from metrics.comparisons import queries
from metrics.comparisons.models import Comparison, TrainingFrequencies
from metrics.comparisons.references import list_reference_sources
from metrics.scoring.options import ScoringOptions
from mtifl_eval.citations.forms import SelectionForm
from mtifl_eval.mesh.models import Release
from surveys.review.forms import ReviewForm
from surveys.review.items import MAX_CITATIONS
from surveys.sampling.draw import SamplingPlan
from surveys.sampling.models import Sample

MAX_TOP_K = 1_000_000


class ReleaseChoiceField(forms.ModelChoiceField):
    def label_from_instance(self, obj: Release) -> str:
        """Include the file name, because several releases can have the same year."""
        return f"{obj} ({obj.file_name})" if obj.year else str(obj)


class SingleSourceForm(SelectionForm):
    """Offers no "Any" source, which would take whichever source's term set is the latest."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        source: Any = self.fields["source"]
        source.choices = [choice for choice in source.choices if choice[0]]
        # With no initial value, a browser would select the first name, which may be a machine's.
        references = list_reference_sources()
        if self.initial.get("source") not in dict(source.choices):
            self.initial["source"] = (
                "MEDLINE" if "MEDLINE" in references else next(iter(references), "")
            )


class ComparisonSideForm(SingleSourceForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["source"].required = True


class ComparisonForm(forms.Form):
    sample = forms.ModelChoiceField(
        Sample.objects.all(),
        required=False,
        label="Citations",
        empty_label="All that both sides have",
    )
    release = ReleaseChoiceField(
        Release.objects.all(), required=False, label="MeSH year", empty_label="The current one"
    )
    name = forms.CharField(
        max_length=200, required=False, help_text="Leave it empty to name it after its two sides."
    )
    auto_update = forms.BooleanField(
        label="Monitor it: update it after each import, and flag journals whose scores drop",
        required=False,
    )


class ScoringOptionsForm(forms.Form):
    top_k = forms.IntegerField(
        label="Top-k",
        min_value=1,
        max_value=MAX_TOP_K,
        required=False,
        help_text="Keep each citation's k highest scores.",
    )
    threshold = forms.FloatField(required=False, help_text="Keep scores at or above this value.")
    label_frequencies = forms.FileField(
        label="Training frequencies",
        required=False,
        help_text="For propensity-scored measures: a table of label_id, label_freq and n_docs.",
    )
    missing_as_empty = forms.BooleanField(
        label="Score a citation without suggested terms as empty, instead of leaving it out",
        required=False,
        help_text="Narrow the reference to the citations that the system was given.",
    )

    def build_options(self) -> ScoringOptions:
        return ScoringOptions(**{n: self.cleaned_data[n] for n in ScoringOptions.__struct_fields__})

    def save_frequencies(self) -> TrainingFrequencies | None:
        if not (upload := self.cleaned_data["label_frequencies"]):
            return None
        from metrics.comparisons.frequencies import store_frequency_file

        with TemporaryDirectory() as directory:
            path = Path(directory, upload.name.encode()[-200:].decode(errors="ignore"))
            with path.open("wb") as file:
                file.writelines(upload.chunks())
            return store_frequency_file(path)


class SystemComparisonForm(forms.Form):
    comparisons = forms.ModelMultipleChoiceField(Comparison.objects.none(), required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["comparisons"].queryset = queries.list_comparisons()  # type: ignore[attr-defined]


class SendToReviewForm(ReviewForm):
    size = forms.IntegerField(
        label="Citations to draw at random", initial=12, min_value=1, max_value=MAX_CITATIONS
    )
    by_journal = forms.BooleanField(label="Draw the same number from each journal", required=False)
    seed = forms.IntegerField(
        initial=lambda: secrets.randbelow(10**6),
        min_value=0,
        max_value=10**9,
        help_text="The same seed draws the same citations.",
    )

    def __init__(self, *args: Any, has_pmids: bool, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if has_pmids:
            del self.fields["size"], self.fields["by_journal"], self.fields["seed"]

    def get_plan(self) -> SamplingPlan | None:
        data = self.cleaned_data
        return (
            SamplingPlan(data["size"], data["seed"], data["by_journal"]) if "size" in data else None
        )
