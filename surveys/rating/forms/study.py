"""The forms that set a study up and run it."""

from typing import Any

from django import forms
from django.http import QueryDict
from django.utils import timezone
from django.utils.html import escape
from msgspec.structs import replace

from mtifl_eval.accounts.models import User
from mtifl_eval.citations.forms import SearchedChoiceField, SelectionForm
from mtifl_eval.citations.selection import Selection
from surveys.rating import planner
from surveys.rating.blinding import RATING_ROLES
from surveys.rating.design import Design, load_design
from surveys.rating.models import Study
from surveys.rating.questions import (
    IM,
    INSTRUCTIONS,
    MAX_SCALE_LABEL_LENGTH,
    MESH,
    ROYS_SCALE_LABELS,
    SCALE,
    SCALE_LABEL_SEPARATOR,
    Question,
    is_scale_reversed,
)
from surveys.sampling.forms import CitationsForm
from surveys.sampling.models import Sample

MAX_EXTRA_QUESTIONS = 4
MAX_QUESTION_LENGTH = 300
MAX_RATERS = 1000
MAX_NAME_LENGTH = 200
MAX_ARM_NAME_LENGTH = 100
SCALE_FIELD_NAMES = [f"scale_{point}" for point in SCALE]


class ArmForm(SelectionForm):
    offers_journals = False  # the study's form has one list for all arms

    name = forms.CharField(
        max_length=MAX_ARM_NAME_LENGTH,
        required=False,
        widget=forms.TextInput({"placeholder": "Named after its filters"}),
    )


def build_arms(arm_forms: list[ArmForm], journals: list[int]) -> list[tuple[str, Selection]]:
    """Return (name, selection) pairs. A blank name defaults to the filters in which arms differ."""
    selections = [form.build_selection() for form in arm_forms]
    shared_filters = {
        name: getattr(Selection(), name)
        for name in Selection.__struct_fields__
        if len({getattr(selection, name) for selection in selections}) == 1
    }
    return [
        (
            form.cleaned_data["name"]
            or replace(selection, **shared_filters).describe()[:MAX_ARM_NAME_LENGTH],
            replace(selection, journals=selection.journals or tuple(journals)),
        )
        for form, selection in zip(arm_forms, selections, strict=True)
    ]


class DueForm(forms.Form):
    due = forms.DateField(
        label="Due date", required=False, widget=forms.DateInput({"type": "date"}, "%Y-%m-%d")
    )

    def clean_due(self) -> Any:
        due = self.cleaned_data["due"]
        if due and due < timezone.localdate():
            raise forms.ValidationError("This date has passed.")
        return due


class StudyForm(CitationsForm, DueForm):
    name = forms.CharField(
        label="Study name",
        max_length=MAX_NAME_LENGTH,
        required=False,
        widget=forms.TextInput({"placeholder": "Named after its arms"}),
        help_text="Raters never see it.",
    )
    design = forms.ChoiceField(
        choices=[
            ("separate", "Different citations in each arm"),
            ("paired", "Paired: the same citations under each arm's terms"),
        ],
        initial="separate",
        widget=forms.RadioSelect,
    )
    journals = SearchedChoiceField("journals", coerce=int)
    sample = forms.ModelChoiceField(Sample.objects.all(), required=False, empty_label="Choose one")
    sample_name = forms.CharField(
        label="Save the sample as",
        max_length=200,
        required=False,
        widget=forms.TextInput({"placeholder": "The study's name"}),
    )
    raters = forms.ModelMultipleChoiceField(
        User.objects.filter_by_role(*RATING_ROLES),
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    raters_per_item = forms.IntegerField(
        label="Raters for each citation",
        min_value=1,
        max_value=MAX_RATERS,
        required=False,
        widget=forms.NumberInput({"placeholder": "Everyone"}),
        help_text="If paired, in each arm.",
    )
    margin = forms.FloatField(
        min_value=0.05,
        max_value=2,
        initial=planner.DEFAULT_MARGIN,
        help_text="How many points worse, on the five-point scale, is still good enough.",
    )
    instructions = forms.CharField(
        max_length=2000, initial=INSTRUCTIONS, required=False, widget=forms.Textarea({"rows": 3})
    )
    mesh = forms.CharField(
        label="Question on the MeSH terms", max_length=MAX_QUESTION_LENGTH, initial=MESH.text
    )
    im = forms.CharField(
        label="Question on the major topics",
        max_length=MAX_QUESTION_LENGTH,
        initial=IM.text,
        required=False,
        help_text="Asked only if every arm has major topics. Clear it to leave it out.",
    )
    more_questions = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="One a line. Word each so that 1 is the good answer.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        fields: dict[str, Any] = self.fields
        fields["how"].choices = [*fields["how"].choices, ("saved", "Use a saved sample")]
        fields["size"].label = "Citations in each arm"
        fields["size"].initial = None
        fields["size"].widget.attrs["placeholder"] = "Enough for the margin"
        for name, (point, label) in zip(SCALE_FIELD_NAMES, SCALE.items(), strict=True):
            fields[name] = forms.CharField(
                label={1: "1 (best)", 5: "5 (worst)"}.get(point, str(point)),
                max_length=MAX_SCALE_LABEL_LENGTH,
                initial=label,
                required=False,
            )

    @property
    def scale_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in SCALE_FIELD_NAMES]

    @property
    def has_custom_scale(self) -> bool:
        labels = tuple(field.value() for field in self.scale_fields)
        return any(labels) and labels != ROYS_SCALE_LABELS

    def get_required_fields(self) -> list[str]:
        if self.cleaned_data.get("how") == "saved":
            return ["sample"]
        return [name for name in super().get_required_fields() if name != "size"]

    def clean(self) -> None:
        super().clean()
        if not self.errors.keys() & SCALE_FIELD_NAMES:
            self._check_scale_labels()

    def build_scale_labels(self) -> tuple[str, ...]:
        """Return the five labels, or Roy's if all the fields are empty."""
        labels = tuple(" ".join(self.cleaned_data[name].split()) for name in SCALE_FIELD_NAMES)
        return labels if any(labels) else ROYS_SCALE_LABELS

    def _check_scale_labels(self) -> None:
        labels = self.build_scale_labels()
        folded_labels = [label.casefold() for label in labels]
        for index, (name, label) in enumerate(zip(SCALE_FIELD_NAMES, labels, strict=True)):
            if not any(map(str.isalpha, label)):
                self.add_error(name, "Enter a word or phrase.")
            elif SCALE_LABEL_SEPARATOR in label:
                self.add_error(name, f"A label cannot contain “{SCALE_LABEL_SEPARATOR}”.")
            elif label.casefold() in folded_labels[:index]:
                self.add_error(name, "Another point has this label.")
        if is_scale_reversed(labels):
            self.add_error(
                SCALE_FIELD_NAMES[0], "The results treat 1 as best. Put the best label first."
            )

    def _compute_planned_size(self, arm_count: int) -> int:
        """Return the citations per arm that the draft's size check requires of this design."""
        data = self.cleaned_data
        ratings_per_item = planner.compute_ratings_per_item(
            len(data["raters"]),
            data["raters_per_item"],
            arm_count if data["design"] == "paired" else 1,
        )
        return planner.compute_arm_size(
            data["margin"],
            max(1, ratings_per_item),
            comparison_count=len(self.build_questions()) * (arm_count - 1),
        )

    def clean_more_questions(self) -> list[str]:
        lines = list(filter(None, map(str.strip, self.cleaned_data["more_questions"].splitlines())))
        if len(lines) > MAX_EXTRA_QUESTIONS or any(
            len(line) > MAX_QUESTION_LENGTH for line in lines
        ):
            raise forms.ValidationError(
                f"Add at most {MAX_EXTRA_QUESTIONS} questions, "
                f"of {MAX_QUESTION_LENGTH} characters each."
            )
        return lines

    def build_questions(self) -> list[Question]:
        data = self.cleaned_data
        questions = [
            question._replace(text=data[question.key])
            for question in (MESH, IM)
            if data[question.key]
        ]
        return questions + [
            Question(f"q{number}", text, f"Question {number}")
            for number, text in enumerate(data["more_questions"], 3)
        ]

    def to_design(self, arms: list[ArmForm], draft: Study | None) -> Design:
        """Copy `shared_detail` and `truncates_lists` from `draft`, since the form lacks them."""
        data = self.cleaned_data
        if is_size_planned := data["how"] == "draw" and not data["size"]:
            data["size"] = self._compute_planned_size(len(arms))
        named_arms = build_arms(arms, data["journals"])
        return Design(
            name=data["name"] or " against ".join(name for name, _ in named_arms)[:MAX_NAME_LENGTH],
            arms=named_arms,
            citations=self.build_plan()
            if data["how"] == "draw"
            else data["pmids"] or data["sample"],
            raters=list(data["raters"]),
            paired=data["design"] == "paired",
            raters_per_item=data["raters_per_item"],
            margin=data["margin"],
            seed=data["seed"],
            sample_name=data["sample_name"],
            instructions=data["instructions"],
            questions=self.build_questions(),
            scale_labels=self.build_scale_labels(),
            is_size_planned=is_size_planned,
            shared_detail=draft.shared_detail if draft else True,
            truncates_lists=bool(draft and draft.is_truncated),
            due=data["due"],
        )


def build_draft_forms(study: Study) -> tuple[StudyForm, list[ArmForm]]:
    """Return unbound forms whose initial values are the design of the draft `study`."""
    design, plan = load_design(study), study.sampling_plan
    arms, journals = design.arms, design.arms[0][1].journals
    if all(selection.journals == journals for _, selection in arms):
        arms = [(name, replace(selection, journals=())) for name, selection in arms]
    else:
        journals = ()
    texts = {key: text for key, text, _ in study.questions}
    names = ("name", "raters_per_item", "margin", "seed", "instructions", "due")
    initial = {name: getattr(study, name) for name in names} | {
        "design": "paired" if study.paired else "separate",
        "journals": journals,
        "how": "saved" if study.sample_id else "draw" if plan else "paste",
        "sample": study.sample_id,
        "sample_name": "" if design.sample_name == study.name else design.sample_name,
        "pmids": "\n".join(map(str, study.setup.get("pmids", ()))),
        "raters": [user.pk for user in design.raters],
        "mesh": texts.pop(MESH.key, ""),
        "im": texts.pop(IM.key, ""),
        "more_questions": "\n".join(texts.values()),
        **(StudyForm.build_initial(plan) if plan else {}),
        **({"size": None} if design.is_size_planned else {}),
        **dict(zip(SCALE_FIELD_NAMES, design.scale_labels, strict=True)),
    }
    return StudyForm(initial=initial), [
        ArmForm(prefix=f"arm{n}", initial={"name": name}, selection=selection)
        for n, (name, selection) in enumerate(arms)
    ]


def extract_initial(form: forms.Form, data: QueryDict) -> dict[str, Any]:
    """Return the values of `form` in `data`, as initial values for redisplay without validation."""
    return {
        name: field.widget.value_from_datadict(data, {}, form.add_prefix(name))
        for name, field in form.fields.items()
    }


class RenameForm(forms.Form):
    """The names of a study and of its arms."""

    name = forms.CharField(label="Study name", max_length=MAX_NAME_LENGTH)

    def __init__(self, *args: Any, study: Study, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["name"] = study.name
        for arm in () if study.is_round else study.arms.all():
            self.fields[f"arm{arm.position}"] = forms.CharField(
                label=f"Arm {arm.position + 1}" if arm.position else "Reference arm",
                max_length=MAX_ARM_NAME_LENGTH,
                initial=arm.name,
                help_text=escape(arm.describe()),
            )

    def list_arm_names(self) -> list[str]:
        return [value for name, value in self.cleaned_data.items() if name != "name"]


class AddRaterForm(forms.Form):
    person = forms.ModelChoiceField(
        User.objects.none(), label="Add a rater", empty_label="Choose someone"
    )

    def __init__(self, *args: Any, study: Study, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        users = User.objects.filter_by_role(*RATING_ROLES).exclude(pk__in=study.seen_by.all())
        if study.sample:
            users = users.exclude(pk__in=study.sample.seen_by.all())
        self.fields["person"].queryset = users.exclude(  # type: ignore[attr-defined]
            pk__in=study.raters.filter(active=True).values("user")
        ).exclude(pk__in=study.unblindings.values("user"))
