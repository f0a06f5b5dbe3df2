import time
from typing import Any

from django import forms
from django.http import QueryDict
from django.urls import reverse

from mtifl_eval.accounts.models import Role, User
from mtifl_eval.citations.formats.pmids import parse_pmids
from mtifl_eval.citations.queries import get_used_sources, list_used_methods
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.view_errors import raise_as_validation_error
from mtifl_eval.mesh.queries import load_current_vocabulary
from mtifl_eval.mesh.resolution import resolve_id_or_name
from mtifl_eval.reporting.numbers import format_percent
from surveys.rating.answer_time import estimate_answer_time
from surveys.review import planner, reasons
from surveys.review.items import MAX_CITATIONS
from surveys.review.models import MAX_NAME_LENGTH, MAX_QUESTION_LENGTH, Kind, Review
from surveys.review.ordering import Stamp
from surveys.review.pooling import MAX_POOLED_TERMS, MAX_SYSTEMS
from surveys.review.selection import DrawOptions, find_heading
from surveys.review.terms import GradingDesign, ScreeningSubject, TermSide
from surveys.sampling.draw import generate_seed
from surveys.sampling.models import Sample

SIZE_PLACEHOLDERS = {"analysis": "Such as 12", "audit": "Such as 50", "grading": "Such as 50"}
MAX_INTEGER = 2**53  # the largest safe integer in JavaScript


class ErrorCodesField(forms.CharField):
    def __init__(self) -> None:
        super().__init__(
            widget=forms.Textarea(attrs={"rows": 6}),
            initial="\n".join(reasons.DEFAULT_ERROR_CODES),
            help_text=f"One per line, up to {reasons.MAX_ERROR_CODES}. The first uses key 1.",
        )

    def clean(self, value: Any) -> list[str]:
        with raise_as_validation_error():
            return reasons.clean_error_codes(super().clean(value).splitlines())


class ScreeningReasonsField(forms.CharField):
    def __init__(self) -> None:
        super().__init__(
            label="Reasons",
            required=False,
            widget=forms.Textarea(
                attrs={"rows": 4, "placeholder": "Yes: Case report\nNo: Cell culture"}
            ),
            help_text=f"One per line, up to {reasons.MAX_ERROR_CODES}. Start each with Yes:, No: "
            "or Unsure:, and its number key gives that answer with the reason.",
        )

    def clean(self, value: Any) -> list[str]:
        with raise_as_validation_error():
            return reasons.clean_screening_reasons(super().clean(value).splitlines())


class ReviewForm(forms.Form):
    """The fields that all forms for creating a review share."""

    name = forms.CharField(max_length=200)
    reviewers = forms.ModelMultipleChoiceField(
        User.objects.filter_by_role(Role.SENIOR),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Each one you tick reviews every citation, unseen by the others. "
        "With none ticked, any senior indexer can take a citation.",
    )


class NewReviewForm(ReviewForm):
    sample = forms.ModelChoiceField(
        Sample.objects.filter(size__gt=0), required=False, empty_label="None", label="Saved sample"
    )
    pmids = forms.CharField(label="PMIDs", required=False, widget=forms.Textarea(attrs={"rows": 2}))
    size = forms.IntegerField(
        label="Citations to draw at random",
        required=False,
        min_value=1,
        max_value=MAX_CITATIONS,
    )
    by_method = forms.BooleanField(
        label="Draw that many of each indexing method, to compare them", required=False
    )
    error_codes = ErrorCodesField()

    def __init__(self, *args: Any, kind: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["size"].widget.attrs["placeholder"] = SIZE_PLACEHOLDERS.get(kind, "All")
        if kind in (Kind.ANALYSIS, Kind.GRADING):
            del self.fields["by_method"], self.fields["error_codes"]

    @property
    def has_several_methods(self) -> bool:
        return len(list_used_methods()) > 1

    def clean_pmids(self) -> list[int]:
        text = self.cleaned_data["pmids"]
        if text and self.cleaned_data.get("sample"):
            raise forms.ValidationError("Choose a sample or give PMIDs, not both.")
        with raise_as_validation_error():
            return parse_pmids(text) if text else []

    def clean(self) -> None:
        if not self.errors and not any(map(self.cleaned_data.get, ("size", "sample", "pmids"))):
            self.add_error("size", "Say how many, or choose a sample or PMIDs.")

    def build_draw_options(self) -> DrawOptions:
        data = self.cleaned_data
        pmids = data["pmids"] or None
        if data["sample"]:
            pmids = list(data["sample"].members.values_list("citation", flat=True))
        by_method = data.get("by_method", False)
        return DrawOptions(pmids, data["size"], by_method, generate_seed())


class NewScreeningForm(NewReviewForm):
    """A screening with the user's question or, if `kind` is HEADING, with a preset question."""

    question = forms.CharField(
        max_length=MAX_QUESTION_LENGTH,
        help_text="One that can be answered Yes or No, such as: Is this a study of humans?",
    )
    heading = forms.CharField(max_length=MAX_NAME_LENGTH, help_text="Such as Malus.")
    side = forms.ChoiceField(
        label="Screen the citations that",
        required=False,
        initial=TermSide.CARRIED.value,
        widget=forms.RadioSelect,
        choices=[
            (TermSide.CARRIED.value, "carry it: is it right?"),
            (TermSide.LACKED.value, "lack it: do they need it?"),
        ],
    )
    shows_terms = forms.BooleanField(
        label="Show screeners each citation’s headings",
        required=False,
        help_text="Headings can sway an answer, and can hint at the indexing method.",
    )

    def __init__(self, *args: Any, kind: str, **kwargs: Any) -> None:
        super().__init__(*args, kind=kind, **kwargs)
        self.fields["error_codes"] = ScreeningReasonsField()
        self.fields["by_method"].initial = True
        self.fields["reviewers"].label = "Screeners"
        self.fields["reviewers"].help_text = (
            "Tick two to measure agreement: each screens every citation, unseen by the other. "
            "With none ticked, any senior indexer can take a citation."
        )
        if kind == Kind.HEADING:
            del self.fields["question"]
            self.fields["heading"].widget.attrs["data-mesh-typeahead"] = reverse("mesh:suggest")
            self.fields["shows_terms"].initial = True
            self.fields["error_codes"].help_text += (
                " For a carried heading, the default reasons for No are: "
                f"{', '.join(reasons.DEFAULT_HEADING_REASONS)}."
            )
        else:
            del self.fields["heading"], self.fields["side"]

    def clean(self) -> None:
        data = self.cleaned_data
        if not data.get("size"):  # every match is selected, so no method is sampled
            data["by_method"] = False
        if data.get("side") == TermSide.CARRIED and not data.get("error_codes"):
            data["error_codes"] = list(reasons.DEFAULT_HEADING_REASONS)
        # Every citation lacks a misspelled heading.
        is_lacked = data.get("side") == TermSide.LACKED and "heading" in data
        vocabulary = load_current_vocabulary() if is_lacked else None
        if vocabulary and not resolve_id_or_name(vocabulary, data["heading"]):
            self.add_error("heading", f"The MeSH vocabulary has no heading “{data['heading']}”.")

    def build_subject(self) -> ScreeningSubject:
        data = self.cleaned_data
        if "question" in data:
            return ScreeningSubject(data["question"], shows_terms=data["shows_terms"])
        side = TermSide(data["side"] or TermSide.CARRIED)
        heading = find_heading(data["heading"])
        return ScreeningSubject.from_heading(heading, side, shows_terms=data["shows_terms"])


class GradingSystemsForm(ReviewForm):
    """Adds systems to the citations of an earlier grading."""

    systems = forms.MultipleChoiceField(
        widget=forms.CheckboxSelectMultiple,
        help_text="Only citations that all of them have indexed are used.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        fields: dict[str, Any] = self.fields
        fields["systems"].choices = [(source.name, source.name) for source in get_used_sources()]
        fields["reviewers"].label = "Graders"

    def clean_systems(self) -> tuple[str, ...]:
        if len(systems := tuple(dict.fromkeys(self.cleaned_data["systems"]))) > MAX_SYSTEMS:
            raise forms.ValidationError(f"Choose at most {MAX_SYSTEMS} systems.")
        return systems


class NewGradingForm(NewReviewForm, GradingSystemsForm):
    top_k = forms.IntegerField(
        label="Terms from each system",
        required=False,
        min_value=1,
        max_value=MAX_POOLED_TERMS,
        widget=forms.NumberInput({"placeholder": "All"}),
        help_text="Keeps this many of a citation’s highest-scored headings.",
    )
    includes_reference = forms.BooleanField(
        label="Grade the reference’s terms too",
        required=False,
        initial=True,
        help_text="Their grades change no score. Without them there is less to grade, but graders "
        "know that every term is a system’s and is not in the reference.",
    )

    def build_design(self) -> GradingDesign:
        data = self.cleaned_data
        return GradingDesign(data["systems"], data["top_k"], data["includes_reference"])


def _build_percentage_field(label: str, initial: int) -> forms.FloatField:
    widget = forms.NumberInput(attrs={"form": "planner"})  # the page nests it in another form
    return forms.FloatField(
        label=label, initial=initial, min_value=0.1, max_value=99.9, widget=widget
    )


class PlannerForm(forms.Form):
    first_rate = _build_percentage_field("Expected rate, %", 10)
    second_rate = _build_percentage_field("Other method’s rate, %", 25)
    margin = _build_percentage_field("Margin, ± points", 5)

    def describe_sizes(self) -> list[str]:
        """Return a sentence for each sample size, or none if a field is invalid."""
        if self.is_bound and not self.is_valid():
            return []
        first, second, margin = (
            self.cleaned_data[name] if self.is_bound else field.initial
            for name, field in self.fields.items()
        )
        comparison = "To compare methods, give two rates that differ by 0.1 points or more."
        if round(abs(first - second), 6) >= 0.1:
            size = planner.compute_comparison_size(first / 100, second / 100)
            comparison = (
                f"Draw {size:,} of each method to detect {first:g}% against {second:g}%, with a "
                f"probability of {format_percent(planner.POWER)}."
            )
        size = planner.compute_precision_size(first / 100, margin / 100)
        return [
            comparison,
            f"Draw {size:,} to estimate one rate of about {first:g}% to within {margin:g} points.",
        ]


class ReviewSettingsForm(forms.Form):
    name = forms.CharField(max_length=200)
    error_codes = ErrorCodesField()
    show_suggestions = forms.BooleanField(
        label="Show a model's confident suggestions as possibly missing", required=False
    )

    def __init__(self, data: QueryDict | None, *, review: Review, shows_name: bool) -> None:
        initial = {
            "name": review.name,
            "error_codes": "\n".join(review.error_codes),
            "show_suggestions": review.show_suggestions,
        }
        super().__init__(data, initial=initial)
        if not shows_name:
            del self.fields["name"]
        if not review.is_audit or review.is_grading:
            del self.fields["error_codes"]
        elif review.is_screening:
            self.fields["error_codes"] = ScreeningReasonsField()
        if not review.accepts_missed_terms:
            del self.fields["show_suggestions"]


class ReviewerForm(forms.Form):
    reviewer = forms.ModelChoiceField(User.objects.all())


class StampForm(forms.Form):
    """The fields from which the time of a change on the review screen is estimated."""

    shown = forms.FloatField(required=False)  # when the server rendered the page
    elapsed_ms = forms.IntegerField(required=False, min_value=-MAX_INTEGER, max_value=MAX_INTEGER)
    age_ms = forms.IntegerField(required=False, min_value=-MAX_INTEGER, max_value=MAX_INTEGER)
    sequence = forms.IntegerField(required=False, min_value=0, max_value=MAX_INTEGER)

    def get_stamp(self) -> Stamp:
        if not self.is_valid():
            message = f"This change has an invalid {' and '.join(self.errors)}."
            raise UserError(message, code="invalid_stamp")
        data = self.cleaned_data
        earliest, latest = estimate_answer_time(
            received_at=time.time(),
            shown_at=data["shown"],
            elapsed_ms=data["elapsed_ms"],
            age_ms=data["age_ms"],
        )
        return Stamp(earliest, latest, str(data["shown"]), data["sequence"] or 0)
