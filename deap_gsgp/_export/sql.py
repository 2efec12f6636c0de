"""A model as one SQL expression, which is a query in steps if the model is large."""

from collections import Counter, defaultdict
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.dialects import SQLite

from .._core import primitives as ops
from .._core.checks import unknown_name
from .._core.graph import Node, apply, balanced, shared, used_inputs
from .._core.model import Model
from .naming import ColumnNames, named_model
from .sql_columns import Markers
from .sql_fragments import Fragment
from .sql_language import DIALECTS, SqlLanguage
from .statements import Statements, Templates, flat_or_in_parts

_LARGEST_FLAT = 2000
_NEW_IN_A_STEP = 500
# PostgreSQL selects 1,664 columns, and DuckDB nests 1,000 levels, several of them for each step.
MAX_COLUMNS, MAX_STEPS = 1600, 200


class _StrictSQLite(SQLite):
    """In double quotes, SQLite would take the name of an absent column for text, and so for 0."""

    class Tokenizer(SQLite.Tokenizer):
        IDENTIFIERS: ClassVar[list[Any]] = ["`"]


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
    probability. `functions` maps the name of each function that you wrote to a template, such as
    `"ERF({0})"`. See `to_sympy` for the other arguments.
    """
    if dialect not in DIALECTS:
        raise unknown_name("dialect", dialect, DIALECTS)
    return write_sql(named_model(obj, names, pset), dialect, functions, None)


def write_sql(
    model: Model, dialect: str, functions: Templates | None, markers: Markers
) -> str | dict[Any, str]:
    _check_names(model, dialect)
    language, outputs = SqlLanguage(model.columns, dialect, markers), model.filling_outputs()

    def write(root: Node) -> str:
        program = flat_or_in_parts([root], language, functions, _LARGEST_FLAT)
        tree = _in_steps(program, dialect) if program.assignments else program.results[0].tree
        return _written(tree, dialect)

    if model.classes is None:
        return write(outputs[0])
    return dict(zip(model.classes, map(write, _probabilities(outputs)), strict=True))


def select_list(expressions: dict[str, str], dialect: str) -> str:
    """Expressions under their names, to stand between SELECT and FROM."""
    names = (_written(exp.to_identifier(name, quoted=True), dialect) for name in expressions)
    pairs = zip(expressions.values(), names, strict=True)
    return ",\n".join(f"{expression} AS {name}" for expression, name in pairs)


def _written(tree: Any, dialect: str) -> str:
    return tree.sql(_StrictSQLite if dialect == "sqlite" else dialect, pretty=True, copy=False)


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


def _variables(code: Fragment) -> set[str]:
    return {each.name for each in code.tree.find_all(exp.Column) if not each.this.quoted}


def _in_steps(program: Statements[Fragment], dialect: str) -> Any:
    """A subquery for each row. A step computes variables and hands on those still needed."""
    step_of: dict[str, int] = {}
    new: dict[int, dict[str, Fragment]] = defaultdict(dict)
    first_open = 0
    for variable, code in program.assignments:
        step = max([first_open, *(step_of[name] + 1 for name in _variables(code))])
        step_of[variable.tree.name], new[step][variable.tree.name] = step, code
        first_open = step + 1 if len(new[step]) == _NEW_IN_A_STEP else first_open
    _check_limit(len(new), MAX_STEPS, "steps")
    needed, steps = _variables(program.results[0]), []
    for step in reversed(range(len(new))):
        needed -= new[step].keys()
        selected: list[Any] = [exp.column(name) for name in step_of if name in needed]
        selected += [exp.alias_(code.tree, name, copy=False) for name, code in new[step].items()]
        _check_limit(len(selected), MAX_COLUMNS, "values at once")
        query = _select(selected, step)
        if dialect != "duckdb":  # an offset keeps the planner from writing the variables out again
            query = query.offset(0, copy=False)
        steps.append(query)
        needed.update(*map(_variables, new[step].values()))
    last = _select([program.results[0].tree], len(new))
    for number, query in enumerate(reversed(steps), start=1):
        last = last.with_(f"step{number}", query, copy=False)
    return exp.Subquery(this=last)


def _select(values: list[Any], earlier_steps: int) -> Any:
    query = exp.Select(expressions=values)
    return query.from_(f"step{earlier_steps}", copy=False) if earlier_steps else query


def _check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise ValueError(
            f"In SQL this model would need {count:,} {what}, past the limit of {limit:,}. "
            "Use a smaller or a pruned model, or else to_python or to_c."
        )
