from typing import Any

from django import forms

from surveys.rating.planner import DEFAULT_MARGIN

MAX_UPLOAD_MEGABYTES = 200


class RatingsUploadForm(forms.Form):
    file = forms.FileField(label="CSV or Excel file", max_length=255)
    name = forms.CharField(max_length=200, required=False, help_text="The file's name, if empty.")
    margin = forms.FloatField(
        initial=DEFAULT_MARGIN,
        min_value=0.01,
        max_value=3.99,
        help_text="How many points worse still counts as good enough. Choose it before you look.",
    )

    def clean_file(self) -> Any:
        file = self.cleaned_data["file"]
        if file.size > MAX_UPLOAD_MEGABYTES * 2**20:
            raise forms.ValidationError(
                f"A file of ratings can be at most {MAX_UPLOAD_MEGABYTES} MB."
            )
        return file
