"""Checks whether raters can predict a study's arms from what they are shown."""

from mtifl_eval.citations.models import decode_terms
from mtifl_eval.reporting.numbers import Format, format_percent
from mtifl_eval.reporting.tables import Column, Table
from surveys.rating.models import Study
from surveys.rating.presentation import blind_citation
from surveys.rating.separability import Predictor, find_predictors

# Items are stored in random order, and this many estimate an accuracy to about 1 point.
MAX_ITEMS_PER_ARM = 1000


def find_study_predictors(study: Study) -> list[Predictor]:
    hidden, arms = study.hidden_details, []
    for arm in study.arms.all():
        rows = arm.items.order_by("pk").values_list("title", "abstract", "terms")
        arms.append(
            [
                blind_citation(title, abstract, decode_terms(terms), hidden)
                for title, abstract, terms in rows[:MAX_ITEMS_PER_ARM]
            ]
        )
    return find_predictors(arms)


def describe_predictors(predictors: list[Predictor]) -> str:
    """Name each feature once, with its best accuracy, and name no arm, value or term."""
    accuracies = {each.feature: each.accuracy for each in reversed(predictors)}
    ranked = sorted(accuracies.items(), key=lambda pair: -pair[1])
    features = "; or ".join(
        f"{feature} ({format_percent(accuracy)} right)" for feature, accuracy in ranked
    )
    return f"Raters could guess the arm from {features}. Chance is 50%."


def build_predictor_table(study: Study, predictors: list[Predictor]) -> Table | None:
    names = list(study.arms.values_list("name", flat=True))
    rows = [
        [
            p.feature[0].upper() + p.feature[1:],
            p.condition,
            names[p.arm],
            names[p.other_arm],
            p.accuracy,
        ]
        for p in predictors
    ]
    columns: list[Column | str] = [
        "Feature",
        "If it is",
        "Guess",
        "Otherwise",
        Column("Right", Format.PERCENT),
    ]
    return Table("predictors", "What gives the arms away", columns, rows) if rows else None
