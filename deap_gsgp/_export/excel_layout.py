"""The formula columns of a workbook, for any model."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any

from xlsxwriter.utility import xl_col_to_name, xl_range_abs

from .._core.calendar import Field
from .._core.columns import SEVERAL_ZONES
from .._core.expansion import expand
from .._core.graph import Node, from_tokens, in_order, variable
from .._core.lookup import Lookup
from .._core.mutations import last_mutation
from .._core.substitution import used_inputs
from .._model.model import Model
from .excel_inputs import Lists, clock_lists, code_formula, days_formula, label_lists
from .excel_limits import Operand, with_limit
from .naming import plain_label
from .statements import Dialect, Statements, Templates
from .text_language import DEEPEST, Text, TextLanguage

FORMULA_LENGTH = 8192
# It stands for the row number, and is as long as the last, so that a formula can be filled down.
ROW_MARK = "\0" * 7
# A cell's formula leaves room for the checks that are wrapped around the prediction.
_EXCEL = Dialect("Excel", "ERF({0})", DEEPEST, longest=8100, longest_repeated=4000)

# The heading of the helpers that take over at a pole, which are hidden.
LIMIT = "limit"

# A column's heading, and its formula.
Cell = tuple[str, str]


def cell_at(place: int) -> str:
    return xl_col_to_name(place) + ROW_MARK


class SheetLayout:
    """The columns after the inputs: the results, any terms, and then the helpers that they read."""

    def __init__(self, model: Model, n_terms: int = 0) -> None:
        read = [place for place, column in enumerate(model.columns) if column.kind != "unused"]
        self.model, self.first_term = model, len(read) + 1 + 2 * len(model.classes or ())
        self._first_helper, self._helpers = self.first_term + n_terms, list[Cell]()
        self._raw = {place: at for at, place in enumerate(read)}
        self._numbers = {x: at for x, at in self._raw.items() if model.columns[x].kind == "number"}
        self._limits: dict[str, str] = {}
        self._tables: dict[Lookup, str] = {}
        #: The columns of the sheet `lists`, each with its heading first.
        self.lists: list[list[Any]] = []

    def input(self, place: int) -> str:
        """The cell that holds a column as a number."""
        return cell_at(self._number_place(place))

    def _number_place(self, place: int) -> int:
        if place not in self._numbers:
            self.helper(*self._decode(place))
            self._numbers[place] = self._first_helper + len(self._helpers) - 1
        return self._numbers[place]

    def helper(self, heading: str, formula: str) -> str:
        """Add a column, and give its cell."""
        self._helpers.append((heading, formula))
        return cell_at(self._first_helper + len(self._helpers) - 1)

    def with_limit(self, code: str, root: Node, inputs: Sequence[Operand]) -> str:
        def helper(formula: str) -> str:
            if formula not in self._limits:
                self._limits[formula] = self.helper(f"{LIMIT} {len(self._limits) + 1}", formula)
            return self._limits[formula]

        return with_limit(code, root, inputs, helper)

    def cells(self, scores: Sequence[str], terms: Sequence[Cell] = ()) -> list[Cell]:
        check = self._check()
        if self.model.answers:
            (labels,) = self._listed("prediction", {"labels": list(self.model.answers)})
            scores = [f"INDEX({labels},{scores[0]}+1)"]
        results = [f"IF({check},{code},NA())" if check else code for code in scores]
        if self.model.classes is None:
            return [("prediction", results[0]), *terms, *self._helpers]
        return [*self._class_cells(self.model.classes, results), *terms, *self._helpers]

    def arithmetic(self, functions: Templates | None) -> list[Cell]:
        """In the model's own order: each output in one cell if it fits, else in parts."""
        outputs, used = self.model.filling_outputs(), set(used_inputs(self.model.outputs))
        inputs = [self.input(at) if at in used else "" for at in range(len(self.model.columns))]
        language = self._language(inputs)
        fits = all(root.size < FORMULA_LENGTH for root in outputs)
        program = Statements([from_tokens(expand(x)) for x in outputs if fits], language, functions)
        if program.assignments or not fits:
            terms = {last[1].term for last in map(last_mutation, in_order(outputs)) if last}
            program = Statements(outputs, language, functions, terms)
        self._add_parts(program, "part")
        limited = partial(self.with_limit, inputs=list(map(Operand, inputs)))
        return self.cells(list(map(limited, map(str, program.results), outputs)))

    def field(self, field: Field, days: str, heading: str) -> str:
        """The cell that holds a field of the date in that one."""
        program = Statements([field.spelt(variable(0))], self._language([days]), None)
        self._add_parts(program, f"{heading}, step")
        return self.helper(heading, str(program.results[0]))

    def _language(self, inputs: Sequence[str]) -> TextLanguage:
        start = self._first_helper + len(self._helpers)
        return TextLanguage(
            _EXCEL, "NA()", "NA()", inputs, lambda k: cell_at(start + k), self._keep
        )

    def _add_parts(self, program: Statements[Text], heading: str) -> None:
        for number, (_, code) in enumerate(program.assignments, start=1):
            self.helper(f"{heading} {number}", str(code))

    def _keep(self, table: Lookup) -> str:
        if table not in self._tables:
            lists = {"from": table.starts.tolist(), "value": table.values.tolist()}
            starts, values = self._listed(f"table {len(self._tables) + 1}", lists)
            found = f"IF({{0}}<{table.starts[0]:.0f},0,LOOKUP({{0}},{starts},{values}))"
            self._tables[table] = f'IF({{0}}="",0,{found})'
        return self._tables[table]

    def _check(self) -> str:
        """A model that takes no missing values must not read an empty cell as zero."""
        needed = (place for place, column in enumerate(self.model.columns) if column.is_required)
        places = sorted(map(self._number_place, needed))
        runs = [[x for _, x in run] for _, run in groupby(enumerate(places), lambda x: x[1] - x[0])]
        check = "+".join(f"COUNT({cell_at(run[0])}:{cell_at(run[-1])})" for run in runs)
        check = check and f"{check}={len(places)}"
        return self.helper("inputs are present", check) if len(runs) > 1 else check

    def _listed(self, name: str, lists: Lists) -> list[str]:
        """Put them on their sheet, and give their ranges."""
        first = len(self.lists)
        self.lists += [[f"{heading}: {name}", *values] for heading, values in lists.items()]
        numbered = enumerate(lists.values(), first)
        return [f"lists!{xl_range_abs(1, at, len(values), at)}" for at, values in numbered]

    def _decode(self, place: int) -> Cell:
        column, cell = self.model.columns[place], cell_at(self._raw[place])
        if column.kind == "date":
            zone = column.zone
            lists = clock_lists(zone) if zone and zone != SEVERAL_ZONES else {}
            days = days_formula(cell, zone, *self._listed(column.name, lists))
            return f"days: {column.name}", f'IF({cell}="","",{days})'
        code = code_formula(cell, *self._listed(column.name, label_lists(column)))
        is_missing = f"ISBLANK({cell})" if column.levels else f'{cell}=""'  # empty text is a label
        return f"code: {column.name}", f'IF({is_missing},"",{code})'

    def _class_cells(self, classes: Sequence[Any], results: list[str]) -> list[Cell]:
        scores = list(map(cell_at, range(self.first_term - len(classes), self.first_term)))
        span = f"{scores[0]}:{scores[-1]}"
        (labels,) = self._listed("prediction", {"labels": list(map(plain_label, classes))})
        prediction = f"INDEX({labels},MATCH(MAX({span}),{span},0))"
        shares = [f"EXP({s}-MAX({span}))/SUMPRODUCT(EXP({span}-MAX({span})))" for s in scores]
        headings = [f"{what}: {label}" for what in ("probability", "score") for label in classes]
        return [("prediction", prediction), *zip(headings, shares + results, strict=True)]
