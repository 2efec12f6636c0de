"""The formula columns of a workbook, for any model."""

from collections.abc import Sequence
from typing import Any

from xlsxwriter.utility import xl_col_to_name, xl_range_abs

from .._core.graph import in_order, used_inputs
from .._core.model import Model
from .._core.mutations import last_mutation
from .statements import Dialect, Templates, flat_or_in_parts
from .text_language import DEEPEST, TextLanguage

FORMULA_LENGTH = 8192
# A spreadsheet's number for 1970-01-01.
UNIX_EPOCH = 25569
# It stands for the row number, and is as long as the last, so that a formula can be filled down.
ROW_MARK = "\0" * 7
# A cell's formula leaves room for the check that is wrapped around the prediction.
_EXCEL = Dialect("Excel", "ERF({0})", DEEPEST, longest=8100, longest_repeated=4000)

# A column's heading, and its formula.
Cell = tuple[str, str]


def cell_at(place: int) -> str:
    return xl_col_to_name(place) + ROW_MARK


class Layout:
    """The columns after the inputs: the results, any terms, and then the helpers that they read."""

    def __init__(self, model: Model, n_terms: int = 0) -> None:
        self.model, self.first_term = model, len(model.columns) + 1 + 2 * len(model.classes or ())
        self._first_helper, self._helpers = self.first_term + n_terms, list[Cell]()
        self._inputs: dict[int, str] = {}

    def input(self, place: int) -> str:
        """The cell that holds a column as a number."""
        if place not in self._inputs and self.model.columns[place].kind != "number":
            self._inputs[place] = self.helper(*self._decode(place))
        return self._inputs.get(place) or cell_at(place)

    def helper(self, heading: str, formula: str) -> str:
        """Add a column, and give its cell."""
        self._helpers.append((heading, formula))
        return cell_at(self._first_helper + len(self._helpers) - 1)

    def cells(self, scores: Sequence[str], terms: Sequence[Cell] = ()) -> list[Cell]:
        results = list(map(self._checked, scores))
        if self.model.classes is None:
            return [("prediction", results[0]), *terms, *self._helpers]
        return [*self._class_cells(self.model.classes, results), *terms, *self._helpers]

    def arithmetic(self, functions: Templates | None) -> list[Cell]:
        """In the model's own order: each output in one cell if it fits, else in parts."""
        outputs, used = self.model.filling_outputs(), set(used_inputs(self.model.outputs))
        inputs = [self.input(at) if at in used else "" for at in range(len(self.model.columns))]
        start = self._first_helper + len(self._helpers)
        language = TextLanguage(_EXCEL, "NA()", "NA()", inputs, lambda k: cell_at(start + k))
        terms = (last.term for last in map(last_mutation, in_order(outputs)) if last)
        program = flat_or_in_parts(outputs, language, functions, FORMULA_LENGTH, terms)
        for number, (_, code) in enumerate(program.assignments, start=1):
            self.helper(f"part {number}", str(code))
        return self.cells(list(map(str, program.results)))

    def _checked(self, code: str) -> str:
        """A model that takes no missing values must not read an empty cell as zero."""
        columns = self.model.columns
        if any(column.kind != "number" or column.fill is not None for column in columns):
            return code
        inputs = f"{cell_at(0)}:{cell_at(len(columns) - 1)}"
        return f"IF(COUNT({inputs})={len(columns)},{code},NA())"

    def _decode(self, place: int) -> Cell:
        column, cell = self.model.columns[place], cell_at(place)
        if column.kind == "date":
            return f"days: {column.name}", f'IF({cell}="","",{cell}-{UNIX_EPOCH})'
        code = "-1" if column.levels else "NA()"
        for truth in sorted(set(column.truths.values())):
            words = [word for word, meant in column.truths.items() if meant == truth]
            # A spreadsheet writes its own TRUE in its own language, so that is compared as it is.
            tests = [f"{cell}={words[0].upper()}()", *(f'LOWER(TRIM({cell}))="{x}"' for x in words)]
            code = f"IF(OR({','.join(tests)}),{truth},{code})"
        if column.levels:
            # MATCH would ignore case and take * and ? for wildcards.
            levels = _labels(label_places(self.model)[place], len(column.levels))
            exact = f"SUMPRODUCT(EXACT({cell},{levels})*(ROW({levels})-1))-1"
            code = f"IF({exact}<0,{code},{exact})" if column.truths else exact
        return f"code: {column.name}", f'IF({cell}="","",{code})'

    def _class_cells(self, classes: Sequence[Any], results: list[str]) -> list[Cell]:
        scores = list(map(cell_at, range(self.first_term - len(classes), self.first_term)))
        span = f"{scores[0]}:{scores[-1]}"
        prediction = f"INDEX({_labels(0, len(classes))},MATCH(MAX({span}),{span},0))"
        shares = [f"EXP({s}-MAX({span}))/SUMPRODUCT(EXP({span}-MAX({span})))" for s in scores]
        headings = [f"{what}: {label}" for what in ("probability", "score") for label in classes]
        return [("prediction", prediction), *zip(headings, shares + results, strict=True)]


def label_places(model: Model) -> dict[int, int]:
    """Each category column's place on the sheet of labels, where the classes come first."""
    categories = [place for place, column in enumerate(model.columns) if column.kind == "category"]
    return {place: k for k, place in enumerate(categories, start=model.classes is not None)}


def _labels(place: int, count: int) -> str:
    return f"labels!{xl_range_abs(1, place, count, place)}"
