"""The choice of the final formula, from a table of candidates."""

import math
from typing import NamedTuple

import pytest

from deap_gsgp._core.columns import Column
from deap_gsgp._core.graph import balanced_sum, constant, variable
from deap_gsgp._data.frame import Frame
from deap_gsgp._data.losses import LOG_LOSS, SQUARED_ERROR
from deap_gsgp._select.candidate import Candidate, best_within, select
from deap_gsgp._select.criterion import InformationCriterion
from deap_gsgp._select.description import Description


def candidates(rows, average, *formulas, width=10, loss=SQUARED_ERROR):
    """The constant has an error of 1. `average` is (its error, its climbs' priced error), and a
    formula is (error, constants, inputs)."""
    columns = tuple(Column(f"x{place}") for place in range(width))
    frame = Frame(columns, tuple(map(variable, range(width))), loss, (0.0,))
    criterion = InformationCriterion(frame, rows, 1.0, 1)
    listed = []
    for error, count, inputs in [(1.0, 1, 0), *formulas]:
        node = balanced_sum([*map(variable, range(inputs))] or [constant(0.0)])
        cost = criterion.cost(error, Description(count, inputs, inputs, min(inputs, 1), True))
        listed.append(Candidate(frame, (node,), error, is_plain=True, constants=count, cost=cost))
    freedom = criterion.freedom(*average)
    cost = criterion.cost(average[0], Description(freedom, width))
    return [*listed, Candidate(frame, (variable(0),), average[0], None, False, True, 30, cost)]


class Within(NamedTuple):
    constants: int
    length: int | None = None

    def __call__(self, candidate):
        return candidate.constants <= self.constants


CONSTANT, AVERAGE = 0, -1
TABLE = {
    "pure noise": (CONSTANT, candidates(200, (0.98, 0.995), (0.97, 3, 2))),
    "a weak but real signal": (AVERAGE, candidates(2000, (0.97, 0.98), (0.99, 2, 1))),
    "an exact law": (1, candidates(20, (1.0, 1.0), (1e-12, 3, 3))),
    "an exact law of many constants": (1, candidates(300, (1.0, 1.0), (1e-12, 14, 5))),
    "of two exact laws, the shorter": (2, candidates(50, (1.0, 1.0), (0.0, 4, 2), (1e-9, 2, 2))),
    "an exact law and its rounded twin": (
        1,
        candidates(300, (1.0, 1.0), (0.0, 2, 2), (9e-5, 0, 2)),
    ),
    "a law at the noise": (1, candidates(300, (0.0097, 0.0125), (0.01, 3, 3))),
    "a law that misses a part": (AVERAGE, candidates(300, (0.0097, 0.0125), (0.014, 3, 3))),
    "behind a dear average": (AVERAGE, candidates(400, (0.01, 0.03), (0.03, 2, 2))),
    "an average that is dearer than its lead": (1, candidates(400, (0.01, 0.09), (0.03, 2, 2))),
    "an average that only interpolates": (1, candidates(12, (0.01, 0.09), (0.03, 2, 2))),
    "a constant that pays": (2, candidates(300, (0.05, 0.06), (0.055, 2, 2), (0.05, 3, 2))),
    "a constant that does not": (1, candidates(300, (0.05, 0.06), (0.0502, 2, 2), (0.05, 3, 2))),
    "a noisy line on many rows": (1, candidates(500, (0.495, 0.508), (0.5, 2, 1))),
    "that line among many inputs": (
        AVERAGE,
        candidates(500, (0.495, 0.503), (0.5, 2, 1), width=500),
    ),
    "five constants on few noisy rows": (AVERAGE, candidates(30, (0.45, 0.52), (0.46, 5, 1))),
    "those on few precise rows": (1, candidates(30, (0.0045, 0.012), (0.0046, 5, 1))),
    "a long formula that is as good": (1, candidates(5000, (0.05, 0.052), (0.0499, 10, 3))),
    "undefined on a row": (AVERAGE, candidates(300, (0.1, 0.12), (math.inf, 1, 1))),
    "classes with one rule": (1, candidates(400, (0.3, 0.33), (0.31, 2, 1), loss=LOG_LOSS)),
    "classes with more": (AVERAGE, candidates(400, (0.3, 0.33), (0.35, 2, 1), loss=LOG_LOSS)),
}


@pytest.mark.parametrize("case", TABLE)
def test_the_model_is_the_one_that_a_statistician_would_choose(case):
    expected, listed = TABLE[case]
    front, chosen = select(listed, None, 0.0)
    assert front[chosen] is listed[expected]
    assert all(math.isfinite(member.error) for member in front)


def test_the_front_ends_at_a_formula_that_replaces_the_average():
    listed = candidates(300, (0.0097, 0.0125), (0.01, 3, 3), (0.0096, 20, 3), (0.3, 2, 1))
    assert [member.error for member in select(listed, None, 0.0)[0]] == [0.01, 1.0, 0.3]


def test_a_limit_takes_the_most_accurate_that_it_allows():
    listed = candidates(300, (0.1, 0.12), (0.5, 2, 1), (0.2, 8, 3), (0.099, 29, 3))
    for most, error in [(1, 1.0), (7, 0.5), (8, 0.2), (29, 0.099)]:
        front, chosen = select(listed, Within(most), 0.0)
        assert front[chosen].error == error and len(front) == 5
    assert select(listed, Within(99), 0.0)[0][0].is_average
    with pytest.raises(ValueError, match="No formula has"):
        best_within(listed, Within(0))


def test_a_limit_on_length_takes_a_longer_formula_only_if_it_pays():
    listed = candidates(300, (0.1, 0.12), (0.5, 2, 1), (0.499, 5, 3), (0.3, 8, 3))
    for most, error in [(1, 1.0), (4, 0.5), (7, 0.5), (8, 0.3)]:
        assert listed[best_within(listed, Within(most, most))].error == error


def test_the_criterion_is_gmdl_for_a_linear_model():
    frame = Frame((Column("x"),), (variable(0),), SQUARED_ERROR, (0.0,))
    criterion, n = InformationCriterion(frame, 50, 1.0, 1), 50
    for error, k in [(0.5, 1), (0.01, 3), (0.7, 6)]:
        variance = error**2 / (n - 1 - k)
        ratio = (1 - error**2) / k / variance
        expected = n * math.log(variance * (n - 1)) + k * math.log(ratio) + math.log(n)
        assert criterion.cost(error, Description(k + 1, 1, 1, 0, True)) == pytest.approx(expected)
