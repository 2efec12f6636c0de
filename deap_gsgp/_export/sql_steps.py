"""Assignments as a subquery in steps, and the limits on its size."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from typing import TypeVar

from .._core.graph import Node, in_order
from .sql_fragments import TOKEN

_NEW_IN_A_STEP = 500
# PostgreSQL selects 1,664 columns, and DuckDB nests 1,000 levels, several of them for each step.
MAX_COLUMNS, MAX_STEPS = 1600, 200
# PostgreSQL's guards add steps of their own.
_MAX_POSTGRES_STEPS = 1000
# Its planning takes the cube of the number of steps between two that are materialised.
_NESTED_STEPS = 8
# An offset keeps the planner from writing the variables out again.
_OFFSETS = {"sqlite": " LIMIT -1 OFFSET 0", "duckdb": "", "postgres": " OFFSET 0"}

Name = TypeVar("Name", bound=Hashable)


def _check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise ValueError(
            f"In SQL this model would need {count:,} {what}, past the limit of {limit:,}. "
            "Use a smaller or a pruned model, or else to_python or to_c."
        )


def _schedule(
    reads: Mapping[Name, Set[Name]], wanted: Set[Name], max_steps: int
) -> list[tuple[list[Name], list[Name]]]:
    """For each step, the variables that it hands on and those that it computes."""
    step_of: dict[Name, int] = {}
    new: list[list[Name]] = []
    first_open = 0
    for name, earlier in reads.items():
        step = step_of[name] = max([first_open, *(step_of[each] + 1 for each in earlier)])
        new += [[]] * (step == len(new))
        new[step].append(name)
        first_open = step + 1 if len(new[step]) == _NEW_IN_A_STEP else first_open
    _check_limit(len(new), max_steps, "steps")
    places, needed, steps = {name: place for place, name in enumerate(reads)}, set(wanted), []
    for names in reversed(new):
        needed.difference_update(names)
        _check_limit(len(needed) + len(names), MAX_COLUMNS, "values at once")
        steps.append((sorted(needed, key=places.__getitem__), names))
        needed.update(*(reads[name] for name in names))
    return steps[::-1]


def check_limits(roots: Sequence[Node]) -> None:
    """Refuse before anything is written, from the parts that are shared and so need a variable."""
    order = in_order(roots)
    readers = Counter(parent.digest for node in order for parent in node.parents)
    reads: dict[bytes, set[bytes]] = {}
    inside: dict[bytes, set[bytes]] = {}

    def variables_of(nodes: Iterable[Node]) -> set[bytes]:
        # A part that is not shared has one reader, so the largest set can grow in place.
        sets = [{x.digest} if x.digest in reads else inside.pop(x.digest, set()) for x in nodes]
        *smaller, largest = sorted([set(), *sets], key=len)
        largest.update(*smaller)
        return largest

    for node in order:
        is_shared = readers[node.digest] > 1 and node.size > 1
        (reads if is_shared else inside)[node.digest] = variables_of(node.parents)
    _schedule(reads, variables_of(roots), MAX_STEPS)


def in_steps(codes: dict[str, str], result: str, dialect: str) -> str:
    """A subquery for each row, or the result itself if it reads no variable of `codes`."""
    wanted = codes.keys() & TOKEN.findall(result)
    needed, reads = set(wanted), {}
    for name in reversed(codes):
        if name in needed:
            reads[name] = codes.keys() & TOKEN.findall(codes[name])
            needed |= reads[name]
    max_steps = _MAX_POSTGRES_STEPS if dialect == "postgres" else MAX_STEPS
    steps, source = list[str](), ""
    for kept, new in _schedule(dict(reversed(reads.items())), wanted, max_steps):
        step = len(steps) + 1
        values = ",\n  ".join([*kept, *(f"{codes[name]} AS {name}" for name in new)])
        is_cut = dialect == "postgres" and step % _NESTED_STEPS == 0
        query = f"SELECT\n  {values}{source}{_OFFSETS[dialect]}"
        steps.append(f"step{step} AS {'MATERIALIZED ' * is_cut}({query}\n)")
        source = f"\nFROM step{step}"
    return f"(WITH {', '.join(steps)}\nSELECT {result}{source})" if steps else result


def without_jit(value: str, unused_name: str) -> str:
    """The same value, at a cost that PostgreSQL's planner takes for next to nothing.

    It compiles a query that it thinks costly, which for a large formula takes far longer than
    running it. Here it charges a billionth, for the first of that many rows, and no other is made.
    The inner LIMIT ties the formula to those rows, or it would be charged once in full.
    """
    row = f"SELECT (SELECT {value}\nLIMIT {unused_name}) AS result, GENERATE_SERIES(1, 1000000000)"
    rows = f"{row}\nFROM (SELECT 1 AS {unused_name} OFFSET 0) AS one LIMIT 1"
    return f"(SELECT result FROM ({rows}) AS without_jit)"
