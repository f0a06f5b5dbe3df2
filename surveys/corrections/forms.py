from typing import Any

from django import forms
from django.db.models import Q, QuerySet

from mtifl_eval.citations.actions import MAX_SOURCE_LENGTH
from mtifl_eval.citations.formats.files import MACHINE_SOURCES
from mtifl_eval.citations.models import Source
from mtifl_eval.citations.queries import CORRECTED_FORMAT, get_imported_files
from mtifl_eval.reporting.tables import sanitize_text
from surveys.corrections.edits import Action
from surveys.corrections.models import Correction, State
from surveys.corrections.queries import Scope

ANY = ("", "Any")
UNKNOWN_METHOD = "Unknown"
RULE_CHECKS = "rules"
MAX_NOTE_LENGTH = 500
MAX_ID = 2**31 - 1


class FilterForm(forms.Form):
    """An invalid value matches no correction, so that a bulk change never has a wider scope."""

    q = forms.CharField(label="PMID, term or reason", required=False, max_length=200)
    state = forms.ChoiceField(required=False)
    change = forms.ChoiceField(required=False)
    method = forms.ChoiceField(required=False)
    source = forms.ChoiceField(required=False)
    origin = forms.ChoiceField(label="Found in", required=False)

    def __init__(self, data: Any, scope: Scope) -> None:
        super().__init__(data)
        self.scope = scope
        corrections = scope.get_corrections()
        rows = set(corrections.values_list("method", "source__name", "state", "action").distinct())
        review_ids = (
            scope.origins.filter(correction__in=corrections).values_list("review").distinct()
        )
        used_values = {
            "method": {row[0] or UNKNOWN_METHOD for row in rows},
            "source": {row[1] for row in rows},
            "state": {row[2] for row in rows},
            "change": {row[3] for row in rows},
            "origin": {str(pk or RULE_CHECKS) for [pk] in review_ids},
        }
        origins = [(str(review.pk), review.name) for review in reversed(scope.reviews.values())]
        choices: dict[str, list[Any]] = {
            "state": list(State.choices),
            "change": [(action, action.title()) for action in Action],
            "method": [(method, method) for method in sorted(used_values["method"])],
            "source": [(source, source) for source in sorted(used_values["source"])],
            "origin": [] if scope.review else [(RULE_CHECKS, "Rule checks"), *origins],
        }
        for name, all_options in choices.items():
            options = [it for it in all_options if it[0] in {*used_values[name], data.get(name)}]
            self.fields[name].choices = [ANY, *options]  # type: ignore[attr-defined]
            if len(options) < 2 and not data.get(name):
                del self.fields[name]

    def filter_corrections(self) -> QuerySet[Correction]:
        rows = self.scope.get_corrections().defer("input_versions").order_by("-pmid", "key", "pk")
        if not self.is_valid():
            return rows.none()
        values = self.cleaned_data
        for name, field in {"state": "state", "change": "action", "source": "source__name"}.items():
            rows = rows.filter(**{field: values[name]}) if values.get(name) else rows
        if method := values.get("method"):
            rows = rows.filter(method__in=[method, ""] if method == UNKNOWN_METHOD else [method])
        if origin := values.get("origin"):
            origins = self.scope.origins.filter(review=None if origin == RULE_CHECKS else origin)
            rows = rows.filter(pk__in=origins.values("correction"))
        if (text := values["q"]).isdecimal():
            return rows.filter(pmid=int(text))
        with_reason = self.scope.origins.filter(reason__icontains=text).values("correction")
        return rows.filter(Q(term_name__icontains=text) | Q(pk__in=with_reason)) if text else rows


class IdListField(forms.Field):
    widget = forms.MultipleHiddenInput

    def to_python(self, value: Any) -> list[int]:
        field = forms.IntegerField(min_value=1, max_value=MAX_ID)
        return [field.clean(text) for text in value or ()]


class StateForm(forms.Form):
    """Applies to the checked `ids`, or to every matching correction with an id up to `last_id`."""

    state = forms.TypedChoiceField(choices=State.choices, coerce=State)
    note = forms.CharField(required=False, max_length=MAX_NOTE_LENGTH)
    ids = IdListField(required=False)
    last_id = forms.IntegerField(required=False, min_value=1, max_value=MAX_ID)

    def select_corrections(self, corrections: QuerySet[Correction]) -> QuerySet[Correction]:
        if last_id := self.cleaned_data["last_id"]:
            return corrections.filter(pk__lte=last_id)
        return corrections.filter(pk__in=self.cleaned_data["ids"])


class SourceForm(forms.Form):
    name = forms.CharField(
        label="Name of the source",
        max_length=MAX_SOURCE_LENGTH,
        help_text="Use the name of an earlier corrected source to update it.",
    )

    def clean_name(self) -> str:
        name = " ".join(sanitize_text(self.cleaned_data["name"]).split())
        if not name:
            raise forms.ValidationError("Enter a name.")
        sources = Source.objects.filter(name__iexact=name)
        files = get_imported_files().filter(source__in=sources).exclude(format=CORRECTED_FORMAT)
        is_reserved = name.lower() in map(str.lower, ("MEDLINE", *MACHINE_SOURCES))
        if is_reserved or files.exists() or sources.filter(is_model=True).exists():
            raise forms.ValidationError(f"“{name}” is for other indexing. Choose another name.")
        return name
