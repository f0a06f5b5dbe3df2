"""The batches, journals and labels that a selection form offers, and the search among them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Count

from mtifl_eval.citations import queries
from mtifl_eval.citations.models import Citation, Journal

# A longer list is searched, so that the size of a form does not depend on the library.
MAX_LISTED_CHOICES = 8


class Choice(NamedTuple):
    value: str
    label: str
    other_name: str = ""  # searched, but not shown
    note: str = ""
    has_warning: bool = False


def list_batch_choices() -> list[Choice]:
    """Return the batches that have term sets, newest first."""
    files = queries.get_imported_files().exclude(methods={})
    batches = queries.get_imported_batches().filter(pk__in=files.values("batch"))
    return [Choice(str(pk), name) for pk, name in batches.values_list("pk", "name")]


def list_journal_choices() -> list[Choice]:
    """Return the journals that have citations, largest first."""

    def load_journals() -> list[tuple[str, str, str]]:
        sizes = dict(Citation.objects.values_list("journal").annotate(Count("pk")))
        rows = [
            row for row in Journal.objects.values_list("pk", "name", "title") if row[0] in sizes
        ]
        rows.sort(key=lambda row: -sizes[row[0]])
        return [(str(pk), name, title) for pk, name, title in rows]

    rows = queries.cache_until_next_batch("journal-choices", load_journals)
    return [Choice(*row) for row in rows]


def format_label(name: str, value: str) -> str:
    return f"{name} = {value}"


def list_label_choices() -> list[Choice]:
    texts = (format_label(name, value) for name, value in queries.list_used_labels())
    return [Choice(text, text) for text in texts]


CHOICE_LOADERS: dict[str, Callable[[], list[Choice]]] = {
    "batches": list_batch_choices,
    "journals": list_journal_choices,
    "labels": list_label_choices,
}


@dataclass(frozen=True)
class ChoiceList:
    """The checkboxes that citations/_choice_list.html shows."""

    name: str  # of the checkboxes
    choices: list[Choice]
    checked_values: Collection[str]
    omitted_count: int  # matches that are not listed


def search_choices(
    choices: Sequence[Choice], name: str, checked_values: Collection[str], query: str = ""
) -> ChoiceList:
    """List the best `choices` that contain every word of `query`, and then the checked ones."""
    words = query.casefold().split()
    phrase = " ".join(words)
    matches = list(choices)
    if words:
        texts = ((each, f"{each.label} {each.other_name}".casefold()) for each in choices)
        matches = [each for each, text in texts if all(word in text for word in words)]
        matches.sort(key=lambda each: _rank_match(each, phrase))
    listed, checked_values = matches[:MAX_LISTED_CHOICES], set(checked_values)
    listed += [each for each in choices if each.value in checked_values and each not in listed]
    omitted_count = sum(each.value not in checked_values for each in matches[MAX_LISTED_CHOICES:])
    return ChoiceList(name, listed, checked_values, omitted_count)


def _rank_match(choice: Choice, phrase: str) -> tuple[bool, bool]:
    """Put an exact match first, since no longer query finds it, and then prefix matches."""
    names = choice.label.casefold(), choice.other_name.casefold()
    return phrase != names[0], not any(name.startswith(phrase) for name in names)
