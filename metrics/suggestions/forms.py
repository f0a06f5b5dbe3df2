from typing import Any

from django import forms

from metrics.comparisons.forms import SingleSourceForm
from metrics.recommender.gene_files import GeneOptions, parse_organisms
from metrics.recommender.methods import NEIGHBOR_COUNT, Method
from metrics.suggestions import queries
from metrics.suggestions.models import GeneTables, IndexingModel
from mtifl_eval.core.view_errors import raise_as_validation_error

MAX_TITLE_LENGTH = 2000
MAX_ABSTRACT_LENGTH = 50_000


class GeneTablesForm(forms.Form):
    genes = forms.FileField(
        label="Gene names", help_text="NCBI's gene_info, such as Homo_sapiens.gene_info.gz."
    )
    links = forms.FileField(
        label="Links to citations",
        help_text="generifs_basic.gz or gene2pubmed.gz.",
    )


class TrainForm(SingleSourceForm):
    has_advanced_filters = True  # expands the filters, because most users select by batch

    name = forms.CharField(max_length=70, help_text="Its suggestions become a source of this name.")
    gene_tables = forms.ModelChoiceField(
        GeneTables.objects.all(),
        required=False,
        empty_label="None",
        help_text="Needed for GRC, Pool, Common and the experiment.",
    )
    organisms = forms.CharField(
        initial="9606",
        required=False,
        max_length=500,
        help_text="NCBI taxonomy ids (9606 is human, 10090 mouse), or “all”.",
    )
    frequency = forms.BooleanField(
        label="Weigh a gene by how often the text names it", required=False
    )

    def clean_organisms(self) -> tuple[int, ...]:
        with raise_as_validation_error():
            return parse_organisms(self.cleaned_data["organisms"] or "9606")

    def get_gene_options(self) -> GeneOptions:
        return GeneOptions(self.cleaned_data["organisms"], self.cleaned_data["frequency"])


class MethodForm(forms.Form):
    method = forms.TypedChoiceField(coerce=Method, initial=Method.RANKED)
    min_neighbors = forms.IntegerField(
        label="Minimum neighbours",
        initial=1,
        min_value=1,
        max_value=NEIGHBOR_COUNT,
        required=False,
        help_text=f"How many of the {NEIGHBOR_COUNT} nearest citations must have a term. Try 3.",
    )

    def set_method_choices(self, methods: list[Method]) -> None:
        self.fields["method"].choices = [(m.value, m.label) for m in methods]  # type: ignore[attr-defined]

    def clean_min_neighbors(self) -> int:
        ranked = self.cleaned_data.get("method") is Method.RANKED
        return 1 if ranked else self.cleaned_data["min_neighbors"] or 1


class RunForm(MethodForm):
    batches = forms.ModelMultipleChoiceField(
        queries.list_runnable_batches(),
        widget=forms.CheckboxSelectMultiple,
        help_text="Citations that the model was trained on are left out.",
    )

    def __init__(self, *args: Any, model: IndexingModel, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.set_method_choices(model.methods)
        if len(batches := queries.list_runnable_batches()[:2]) == 1:
            self.initial["batches"] = list(batches)


class ExperimentForm(SingleSourceForm):
    naming_a_gene = forms.BooleanField(
        label="Only citations that name a gene", initial=True, required=False
    )
    genetics_journals = forms.BooleanField(
        label="Only citations from genetics journals",
        initial=True,
        required=False,
        help_text="Those whose indexed citations mostly carry /genetics.",
    )


class PasteForm(MethodForm):
    title = forms.CharField(max_length=MAX_TITLE_LENGTH, required=False)
    abstract = forms.CharField(
        max_length=MAX_ABSTRACT_LENGTH, required=False, widget=forms.Textarea({"rows": 6})
    )
    model = forms.ModelChoiceField(queries.list_trained_models(), empty_label=None)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        available = {method for model in queries.list_trained_models() for method in model.methods}
        self.set_method_choices([method for method in Method if method in available])

    def clean(self) -> None:
        if not self.errors and not (self.cleaned_data["title"] or self.cleaned_data["abstract"]):
            self.add_error("title", "Paste a title, an abstract or both.")
