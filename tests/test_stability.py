"""How often the terms of a plain formula come back on resampled rows."""

import numpy as np
import pandas as pd

import deap_gsgp as gs
from deap_gsgp._report.stability import RESAMPLES, stability


def test_a_sure_term_always_returns_and_one_of_two_twins_does_not():
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=300)
    X = pd.DataFrame({name: hidden + rng.normal(0, 0.02, 300) for name in "abcdef"})
    X["kind"] = rng.choice(["p", "q", "r"], 300)
    y = hidden + 4 * (X["kind"] == "q") + rng.normal(size=300)
    model = gs.SemanticRegressor(max_length=5, max_iter=1, random_state=0).fit(X, y)
    label, twin = stability(model, X, y)
    assert str(label.term.free_symbols) == "{kind}" and label.same_form == RESAMPLES
    assert twin.same_form <= twin.same_columns < RESAMPLES - 2


def test_whole_groups_are_drawn_and_a_rare_class_is_kept():
    rng, seen = np.random.default_rng(0), []
    X, groups = rng.normal(size=(90, 2)), np.arange(90) // 3
    y = np.where(np.arange(90) == 0, 2, X[:, 0] > 0)

    class Watched(gs.SemanticClassifier):
        def fit(self, X, y, sample_weight=None, callback=None):
            seen.append(sample_weight)
            return super().fit(X, y, sample_weight, callback)

    model = Watched(max_length=5, max_iter=1, random_state=0).fit(X, y)
    assert stability(model, X, y, groups=groups)[0].same_columns == RESAMPLES
    draws = np.reshape(seen[1:], (RESAMPLES, 30, 3))
    assert (draws[:, 0, 0] > 0).all() and not np.ptp(draws[:, 3:], axis=2).any()
