"""A rule as a short list of rows, of which the first that matches has the output."""

from typing import Any

import pandas as pd

from .._model.model import Model
from .covers import MOST_CUBES, decision_list
from .truth_tables import MOST_INPUTS, MOST_SETTINGS, truth_table

ANY = "any"


def rules_of(model: Model) -> list[tuple[dict[int, tuple[Any, ...]], Any]]:
    """For each row, the labels that it admits by the column's place, and its output."""
    table = truth_table(model, with_unseen=False)
    if table is None or (rows := decision_list(table.outputs)) is None:
        limit = f"{MOST_INPUTS} inputs and {MOST_SETTINGS:,} settings of their labels"
        raise ValueError(
            f"A table of rules is limited to {limit if table is None else f'{MOST_CUBES:,} rows'}, "
            "and this rule has more. predict, to_python, to_c and save still work."
        )

    def settings(cube: dict[int, list[int]]) -> dict[int, tuple[Any, ...]]:
        codes = {table.inputs[axis]: own for axis, own in cube.items()}
        return {at: tuple(model.labels[at][code] for code in own) for at, own in codes.items()}

    return [(settings(cube), model.answers[code]) for cube, code in rows]


def _cell(labels: tuple[Any, ...]) -> Any:
    """A label that is itself "any" stays in its tuple."""
    return labels[0] if len(labels) == 1 and labels[0] != ANY else labels or ANY


def rule_table(model: Model) -> pd.DataFrame:
    rules = rules_of(model)
    places = sorted({at for settings, _ in rules for at in settings})
    names, output = [model.columns[at].name for at in places], "output"
    while output in names:
        output += "_"
    rows = [[*(_cell(settings.get(at, ())) for at in places), answer] for settings, answer in rules]
    return pd.DataFrame(rows, columns=[*names, output], dtype=object)
