from typing import Any

from django import forms
from django.db.models import QuerySet

from mtifl_eval.citations.models import Source
from mtifl_eval.citations.queries import get_imported_batches, get_imported_files
from mtifl_eval.mesh.queries import load_current_vocabulary
from mtifl_eval.search import tree
from mtifl_eval.search.fields import QueryField
from mtifl_eval.search.syntax.strategy import parse_strategy
from surveys.checks.actions import MAX_FINDINGS_SENT
from surveys.checks.models import Result
from surveys.checks.queries import RuleTotals, get_findings, get_rule_labels, match_rule


class FindingFilterForm(forms.Form):
    source = forms.TypedChoiceField(required=False, coerce=int)
    batch = forms.ModelChoiceField(get_imported_batches(), required=False, empty_label="All")
    rule = forms.ChoiceField(required=False)
    journal = forms.IntegerField(
        required=False, min_value=0, max_value=2**31 - 1, widget=forms.HiddenInput
    )

    def __init__(self, *args: Any, sources: list[Source]) -> None:
        super().__init__(*args)
        batch_ids = get_imported_files().exclude(methods={}).values("batch")
        self.fields["batch"].queryset = get_imported_batches().filter(pk__in=batch_ids)  # type: ignore[attr-defined]
        self.sources = {source.pk: source for source in sources}
        self.fields["source"].choices = [(it.pk, it.name) for it in sources]  # type: ignore[attr-defined]
        self.fields["rule"].choices = [("", "Any"), *get_rule_labels().items()]  # type: ignore[attr-defined]

    def remove_unbroken_rules(self, totals: RuleTotals) -> None:
        """Offer only the chosen rule and those that have findings in `totals`."""
        field: Any = self.fields["rule"]
        offered = {"", self["rule"].value(), *(rule for rule, count in totals.items() if count)}
        field.choices = [choice for choice in field.choices if choice[0] in offered]

    def get_source(self) -> Source:
        """Return the chosen source if the chosen batch has it, else the batch's, else the first."""
        preferred_ids = [self.cleaned_data.get("source")]
        if batch := self.cleaned_data.get("batch"):
            batch_source_ids = list(batch.files.values_list("source", flat=True))
            preferred_ids = (
                preferred_ids if preferred_ids[0] in batch_source_ids else batch_source_ids
            )
        return next(
            self.sources[pk] for pk in (*preferred_ids, *self.sources) if pk in self.sources
        )

    def filter_findings(self, *, by_rule: bool = True) -> QuerySet[Result]:
        """Return the findings that match the valid fields, in descending order of PMID."""
        self.is_valid()
        batch, rule = self.cleaned_data.get("batch"), by_rule and self.cleaned_data.get("rule")
        journal_id = self.cleaned_data.get("journal")
        findings = get_findings(self.get_source(), journal_id, batch.pk if batch else None)
        return (findings.filter(match_rule(rule)) if rule else findings).order_by("-pmid")


class SendFindingsForm(forms.Form):
    """The term sets that a page offered to send, so that a repeated request sends no others."""

    term_sets = forms.RegexField(r"^[0-9]{1,18}(,[0-9]{1,18})*$", max_length=20 * MAX_FINDINGS_SENT)

    def clean_term_sets(self) -> list[int]:
        return [int(pk) for pk in self.cleaned_data["term_sets"].split(",")]


def _has_method_condition(node: tree.Node | None) -> bool:
    match node:
        case tree.And(operands) | tree.Or(operands):
            return any(map(_has_method_condition, operands))
        case tree.Not(include, exclude):
            return _has_method_condition(include) or _has_method_condition(exclude)
    return isinstance(
        node, tree.MethodMatch | tree.YearRange | tree.CompletedRange | tree.PmidMatch
    )


class CustomRuleForm(forms.Form):
    name = forms.CharField(
        max_length=100, widget=forms.TextInput({"placeholder": "Trial without Humans or Animals"})
    )
    query = QueryField(
        label="Query that finds the errors",
        placeholder="randomized controlled trial.pt. not exp Animals/",
    )

    def clean_query(self) -> str:
        query = self.cleaned_data["query"]
        for line in parse_strategy(query, load_current_vocabulary()).lines:
            if _has_method_condition(line.node):
                raise forms.ValidationError(
                    f"Line {line.number}: a rule cannot select by indexing method, date or PMID, "
                    "because blind reviewers see which rule a citation breaks. Its rates are "
                    "split by method anyway.",
                    code="rule_reveals_method",
                )
        return query
