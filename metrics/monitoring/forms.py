from datetime import date
from typing import Any

from django import forms

from metrics.monitoring.models import F1_FIELDS, RANGES, Settings
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.queries import get_used_sources
from surveys.rating.blinding import RATING_ROLES

EARLIEST_DATE, LATEST_DATE = date(1900, 1, 1), date(2999, 12, 31)

# The (label, help text) of each setting.
FLAG_FIELDS = {
    "f_floor": (
        "Floor for F1 (%)",
        "A journal is low when its F1 over 12 months is 95% certain to be below this.",
    ),
    "f_good": (
        "Bar for “reliably good” (%)",
        "A journal is reliably good when its F1 is 95% certain to exceed this.",
    ),
    "rating_floor": (
        "Floor for the mean rating",
        "From 1 (best) to 5. A journal is low when its mean is 95% certain to be above this.",
    ),
    "rules_percent": (
        "Limit for citations that break a rule (%)",
        "It raises flags only for journals that have no F1.",
    ),
    "review_size": ("Citations that a flag sends to review", ""),
    "send_digest": (
        "Email section heads a digest",
        "At most one a day when there are new flags, and one a week while any is open.",
    ),
}
SURVEY_FIELDS = {
    "survey_on": ("Draw a round every week", ""),
    "source": ("Whose terms are rated", "Its latest terms. Flags for broken rules follow it too."),
    "weekly_minutes": ("Minutes a week for each rater", ""),
    "raters_per_item": (
        "Raters for each citation",
        "One covers most citations. Two or more also show how well raters agree.",
    ),
    "flagged_percent": (
        "Part of each round for flagged journals (%)",
        "The rest is spread over all journals.",
    ),
    "raters": ("Raters", "With nobody ticked, every indexer rates, new ones too."),
}


class PercentageField(forms.DecimalField):
    """Takes a percentage, with or without its sign, and cleans it to a fraction."""

    def __init__(self) -> None:
        super().__init__(min_value=0, max_value=100)

    def to_python(self, value: Any) -> Any:
        return super().to_python(value.removesuffix("%") if isinstance(value, str) else value)

    def clean(self, value: Any) -> float:
        percentage = super().clean(value)
        if 0 < percentage < 1:
            message = f"Enter a percentage, such as {float(percentage * 100):g}, not a fraction."
            raise forms.ValidationError(message, code="fraction")
        return float(percentage / 100)


class MonitoringSettingsForm(forms.ModelForm):
    f_floor = PercentageField()
    f_good = PercentageField()
    source = forms.ChoiceField()
    raters = forms.ModelMultipleChoiceField(
        User.objects.none(), required=False, widget=forms.CheckboxSelectMultiple
    )

    class Meta:
        model = Settings
        fields = [*FLAG_FIELDS, *SURVEY_FIELDS]

    def __init__(self, data: Any = None) -> None:
        super().__init__(data, instance=Settings.load())
        names = sorted({self.instance.source, *(source.name for source in get_used_sources())})
        fields: dict[str, Any] = self.fields
        fields["source"].choices = [(name, name) for name in names]
        fields["raters"].queryset = User.objects.filter_by_role(*RATING_ROLES)
        for name, (label, help_text) in (FLAG_FIELDS | SURVEY_FIELDS).items():
            fields[name].label, fields[name].help_text = label, help_text
        for name, (minimum, maximum) in RANGES.items():
            if name in F1_FIELDS:
                self.initial[name] = f"{self.initial[name] * 100:.12g}"
            else:
                fields[name].widget.attrs |= {"min": minimum, "max": maximum}

    def list_sections(self) -> list[tuple[str, list[forms.BoundField]]]:
        parts = {"Flags": FLAG_FIELDS, "Weekly survey": SURVEY_FIELDS}
        return [(title, [self[name] for name in names]) for title, names in parts.items()]


class PeriodForm(forms.Form):
    start = forms.DateField(label="From", widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))
    end = forms.DateField(label="To", widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))

    def clean(self) -> None:
        start, end = self.cleaned_data.get("start"), self.cleaned_data.get("end")
        if start and end and not EARLIEST_DATE <= start <= end <= LATEST_DATE:
            self.add_error(
                "end",
                f"The period must start before it ends, in the years {EARLIEST_DATE.year} to "
                f"{LATEST_DATE.year}.",
            )


class CloseFlagForm(forms.Form):
    note = forms.CharField(
        label="What was found, or done?", max_length=5000, widget=forms.Textarea({"rows": 3})
    )
