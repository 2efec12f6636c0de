"""A model as one SQL expression, which is a query in steps if the model is large."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from .._core import primitives as ops
from .._core.checks import unknown_name
from .._core.columns import level_label
from .._core.expansion import expand
from .._core.graph import Node, apply, balanced, from_tokens, in_order, shared, variable
from .._core.substitution import substitute, used_inputs
from .._gsgp.labels import are_mixed, label_array
from .._model.model import Model
from .naming import ColumnNames, named_model
from .sql_columns import Markers
from .sql_fragments import Fragment, cases, double, identifier, number, string
from .sql_language import DIALECTS, SqlLanguage, marked_tokens
from .sql_ranges import TESTS, reach_for
from .sql_steps import check_limits, in_steps, without_jit
from .statements import Statements, Templates

# In nodes. A short formula is written out even if it needs steps, since it then has fewer guards.
_LARGEST_SHORT, _LARGEST_FLAT = 100, 2000
# In characters. PostgreSQL's JIT compiler needs a few tenths of a second for so many.
_LARGEST_COMPILED = 3000
_MOST_BOUND_INPUTS = 500


def to_sql(
    obj: Any,
    dialect: str = "sqlite",
    names: ColumnNames = None,
    *,
    pset: Any = None,
    functions: Templates | None = None,
) -> str | dict[Any, str]:
    """One SQL expression over the raw columns by name: `SELECT <expression> FROM your_table`.

    `dialect` is "sqlite", "duckdb" or "postgres". A classifier gives a dict from each class to its
    probability. A Boolean function's expression is a truth value, and a rule's is its label.
    `functions` maps the name of each function that you wrote to a template, such as `"ERF({0})"`.
    See `to_sympy` for the other arguments.
    """
    if dialect not in DIALECTS:
        raise unknown_name("dialect", dialect, DIALECTS)
    return write_sql(named_model(obj, names, pset), dialect, functions, None)


def write_sql(
    model: Model,
    dialect: str,
    functions: Templates | None,
    na: Sequence[str] | None,
    missing_labels: Collection[str] = (),
    missing_numbers: Collection[str] = (),
) -> str | dict[Any, str]:
    """With `na`, which may be empty, the rows are as a table's file had them: see `Markers`."""
    check_limits(model.outputs)
    _check_names(model, dialect)
    markers = None if na is None else Markers(na, missing_labels, missing_numbers)
    outputs = model.filling_outputs()

    def write(root: Node) -> str:
        is_short = root.size < _LARGEST_SHORT
        reach = reach_for(op for op, _ in (expand(root) if is_short else ()))
        language = SqlLanguage(model.columns, dialect, markers, reach)
        program = _statements(root, language, functions)
        refusals = [(test, "NULL") for test in _refusals(model, language)]
        result = cases(refusals, _answer(language.finished(program.results[0]), model, dialect))
        codes = language.reading | {name.text: code.text for name, code in program.assignments}
        sql = in_steps(codes, result, dialect)
        is_slow = _is_slow_to_compile(program, dialect)
        return without_jit(sql, language.prefixes["t"]) if is_slow else sql

    if model.classes is None:
        return write(outputs[0])
    return dict(zip(model.classes, map(write, _probabilities(outputs)), strict=True))


def _answer(value: str, model: Model, dialect: str) -> str:
    """What the value stands for, if the model is a Boolean function or a rule."""
    # Only SQLite lets an expression's type differ from row to row.
    is_text = dialect != "sqlite" and are_mixed(model.answers)

    def literal(answer: Any) -> str:
        if is_text or isinstance(answer, str):
            if "\0" in (text := level_label(answer)):
                raise ValueError(f"SQL has no NUL character: see the label {answer!r}.")
            return string(text)
        return double(number(answer, dialect)) if isinstance(answer, float) else str(answer).upper()

    answers = enumerate(label_array(model.answers).tolist())
    return cases([(str(at), literal(x)) for at, x in answers], of=value) or value


def _statements(
    root: Node, language: SqlLanguage, functions: Templates | None
) -> Statements[Fragment]:
    if root.size < _LARGEST_FLAT:
        whole = Statements([from_tokens(expand(root))], language, functions, read=marked_tokens)
        is_flat = not (whole.assignments or _is_slow_to_compile(whole, language.name))
        if is_flat or root.size < _LARGEST_SHORT:
            return whole
    if 0 < len(places := used_inputs([root])) <= _MOST_BOUND_INPUTS:  # to read each only once
        [root] = substitute([root], [shared(variable(place)) for place in range(places[-1] + 1)])
    return Statements([root], language, functions)


def _is_slow_to_compile(program: Statements[Fragment], dialect: str) -> bool:
    length = len(program.results[0].text) + sum(len(code.text) for _, code in program.assignments)
    return dialect == "postgres" and length > _LARGEST_COMPILED


def _refusals(model: Model, language: SqlLanguage) -> list[str]:
    """Tests for the rows that `predict` refuses, where the formula might still give a number."""
    columns = [language.column(place) for place in used_inputs(model.outputs)]
    tests = [column.is_unreadable() for column in columns]
    hiding = {*TESTS, ops.FILL, ops.DIV, ops.LOG}
    if model.is_template and any(hiding.intersection(x.ops) for x in in_order(model.outputs)):
        whole = (x for x in columns if not (x.column.had_missing or x.column.levels))
        tests += [f"{column.value} IS NULL" for column in whole]
    if model.answers:
        tests += [x.is_missing if x.column.levels else f"{x.value} IS NULL" for x in columns]
    return list(filter(None, tests))


def select_list(expressions: dict[str, str], dialect: str) -> str:
    """Expressions under their names, to stand between SELECT and FROM."""
    return ",\n".join(f"{sql} AS {identifier(name, dialect)}" for name, sql in expressions.items())


def _check_names(model: Model, dialect: str) -> None:
    counts = Counter(column.name.encode().lower() for column in model.columns)
    for column in (model.columns[place] for place in used_inputs(model.outputs)):
        if not column.name or "\0" in "".join([column.name, *column.levels]):
            raise ValueError(f"SQL has no empty name and no NUL character: see {column.name!r}.")
        if dialect != "postgres" and counts[column.name.encode().lower()] > 1:
            raise ValueError(
                f"{dialect} ignores letter case, and so cannot tell the column {column.name!r} "
                "from another. Pass the names that it has there as names=."
            )


def _probabilities(scores: list[Node]) -> list[Node]:
    scores = list(map(shared, scores))
    if len(scores) == 2:  # the first score is 0
        return [apply(ops.SIGMOID, apply(ops.NEG, scores[1])), apply(ops.SIGMOID, scores[1])]
    highest = shared(balanced(ops.MAX, scores))
    odds = [shared(apply(ops.EXP, apply(ops.SUB, score, highest))) for score in scores]
    return [apply(ops.QUOTIENT, each, balanced(ops.ADD, odds)) for each in odds]
