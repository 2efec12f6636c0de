"""Blocks, samples, and the count of observations."""

import numpy as np
import pytest

from deap_gsgp._core.columns import Column
from deap_gsgp._data.losses import LOG_LOSS, SQUARED_ERROR
from deap_gsgp._data.rows import Rows, Stored, added
from deap_gsgp._data.sampling import Sampler
from deap_gsgp._fit.observations import as_observations


def rows_of(X, y, weights=1.0, copies=1.0):
    return Rows(X.T, y, weights * np.ones(len(y)), copies * np.ones(len(y)))


def count(*given, loss=SQUARED_ERROR):
    return as_observations(rows_of(*given), loss).observations


def test_a_total_has_every_row_once_and_the_same_bits_on_any_threads():
    X = np.random.default_rng(0).normal(size=(600_000, 2)).astype(np.float32)
    rows = rows_of(X, np.arange(600_000))

    def work(block, first):
        assert block.target[0] == first and block.columns.dtype == np.float64
        return block.size, block.columns.sum()

    alone, together = (Stored(rows, n_jobs).total(work, added) for n_jobs in (1, 2))
    assert alone == together == (600_000, pytest.approx(X.sum(dtype=float)))


def test_a_sample_keeps_rare_kinds_and_its_weights_make_up_for_that():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.uniform(size=100_000), np.zeros(100_000), rng.integers(0, 2, 100_000)])
    X[:20, 1], X[20:30, 2], X[30:35, 0], y = 1, 2, np.nan, 1 * (np.arange(100_000) >= 99_950)
    columns = Column("a", low=0, high=1, had_missing=True), Column("b", low=0, high=1)
    sampler = Sampler(
        [*columns, Column("c", "category", levels=(*"xyz",))], Column("y", levels=(*"01",))
    )
    sample = sampler.draw(Stored(rows_of(X, y)), 2000, 0)
    (a, b, c), weights = sample.columns, sample.weights
    assert [weights[x].sum() for x in (b == 1, c == 2, np.isnan(a), sample.target == 1)] == [
        20,
        10,
        5,
        50,
    ]
    assert 1900 < sample.size < 2300 and weights.sum() == pytest.approx(100_000, rel=0.07)
    urgent = sampler.draw(
        Stored(rows_of(X, y)), 2000, 0, lambda rows: 99 * (rows.columns[0] > 0.999)
    )
    assert urgent.weights[urgent.columns[0] > 0.999].sum() == (X[:, 0] > 0.999).sum()


def test_copies_and_weights_add_no_evidence_but_real_repeats_do():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50, 2)), rng.normal(size=50)
    assert (
        count(np.tile(X, (3, 1)), np.tile(y, 3)) == count(X, y, 1e4, 1e4) == count(X, y, 1e-4) == 50
    )
    levels = rng.integers(0, 2, (200, 3)).astype(float)
    assert count(levels[:, :2], levels[:, 2]) == 200
    assert count(levels[:, :2], levels[:, 2].astype(int), loss=LOG_LOSS) == 200


def test_uneven_weights_count_as_kish_says_unless_they_are_precisions():
    rng = np.random.default_rng(0)
    X, noise, weights = (
        rng.normal(size=(20_000, 2)),
        rng.normal(size=20_000),
        rng.uniform(0.3, 2, 20_000) ** 3,
    )
    assert count(X, X[:, 0] + noise, weights) == pytest.approx(
        weights.sum() ** 2 / (weights @ weights), rel=0.07
    )
    assert count(X, X[:, 0] + 3 * noise / np.sqrt(weights), weights) > 18_000
    y = 1 * (np.arange(20_000) < 100)
    assert count(X, y, np.where(y, 199, 1), loss=LOG_LOSS) == pytest.approx(4 * 100 * 0.995)
