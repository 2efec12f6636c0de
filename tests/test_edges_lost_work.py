"""A model is replaced only by a result, and work past a limit is refused before it starts."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from fitting import CLASSIFIERS, REGRESSORS, mixed_table, outputs, problem, quick
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss, mean_squared_error
from threadpoolctl import threadpool_limits

import deap_gsgp as gs
from deap_gsgp._engine import compiling

SOURCE = str(Path(gs.__file__).parent)
SEARCHES = [
    *(quick(kind) for kind in REGRESSORS + CLASSIFIERS if "Semantic" not in kind.__name__),
    quick(gs.SLMRegressor, prune=True),
    quick(gs.SemanticRegressor, max_iter=2, functions=["tanh", "min", "max"]),
    quick(gs.SemanticRegressor, max_iter=2, max_length=8, functions=["max"]),
    quick(gs.SemanticRegressor, max_iter=2, template="a + b*x1*x2 + c*sin(x0/d)"),
    quick(gs.SemanticClassifier, max_iter=2),
]


def stages_of(call):
    """For each file of the package that the call enters, the first and the last of its calls."""
    met, count = {}, 0

    def watch(frame, event, _):
        nonlocal count
        if frame.f_code.co_filename.startswith(SOURCE):
            count += 1
            met.setdefault(Path(frame.f_code.co_filename).parent.name, []).append(count)

    traced(call, watch)
    return sorted({calls[at] for calls in met.values() for at in (0, len(calls) // 2, -1)})


def traced(call, watch):
    earlier = sys.gettrace()
    sys.settrace(watch)
    try:
        call()
    finally:
        sys.settrace(earlier)


def raised_at(stage, error, call):
    """Whether it came so far: what is cached is called less often the second time."""
    count = 0

    def watch(frame, event, _):
        nonlocal count
        count += frame.f_code.co_filename.startswith(SOURCE)
        if count >= stage and not frame.f_code.co_flags & 0x20:  # a generator may be closing
            raise error

    try:
        with threadpool_limits(None):  # the error may land inside threadpoolctl's own restoring
            traced(call, watch)
    except type(error):
        return True
    return False


def error_of(y, predicted, classifies):
    return (log_loss if classifies else mean_squared_error)(y, predicted)


@pytest.mark.parametrize("search", SEARCHES, ids=lambda x: repr(x)[:14])
def test_raising_at_any_stage_leaves_the_earlier_model_a_useful_one_or_none(search, tmp_path):
    X, y = problem(type(search), rows=40)
    earlier, classifies = clone(search).fit(X, y[::-1]), is_classifier(search)
    gs.save(earlier, tmp_path / "before.json")
    constant = error_of(y, np.full(len(y), y.mean()), classifies)
    stages, raised = stages_of(lambda: clone(search).fit(X, y)), 0
    for number, stage in enumerate(stages):
        error = KeyboardInterrupt() if number % 3 else RuntimeError()
        model = clone(search)
        if number % 2:
            vars(model).update(vars(earlier))
        if not raised_at(stage, error, lambda model=model: model.fit(X, y)):
            continue
        raised += 1
        if number % 2:
            gs.save(model, tmp_path / "after.json")
            assert (tmp_path / "after.json").read_text() == (tmp_path / "before.json").read_text()
        elif hasattr(model, "n_features_in_"):
            assert error_of(y, outputs(model, X), classifies) < constant
            assert model.stop_reason_.startswith("interrupted")
            assert model.model_.is_template == earlier.model_.is_template
        else:
            with pytest.raises(NotFittedError):
                model.predict(X)
    assert raised > 10


def test_a_template_that_fails_on_new_rows_keeps_its_model():
    c = np.linspace(1, 9, 20)
    table, model = pd.DataFrame({"c": c}), gs.SemanticRegressor(template="a*log(c) + b")
    with pytest.raises(ValueError, match="undefined"):
        model.fit(table - 5, c)
    assert not model.__sklearn_is_fitted__()
    model.fit(table, 2 * np.log(c) + 1)
    with pytest.raises(ValueError, match="undefined"):
        model.fit((table - 5).assign(other=c), c)
    assert model.predict(table) == pytest.approx(2 * np.log(c) + 1)
    assert model.n_features_in_ == 1 and len(model.constants_) == 2


def test_an_interrupted_warm_start_keeps_its_gains_and_no_loss():
    def press(now):
        if now.gen == 8:
            raise KeyboardInterrupt

    X, y = problem(gs.SLMRegressor)
    model = quick(gs.SLMRegressor, warm_start=True).fit(X, y).set_params(max_iter=20)
    before = model.score(X, y)
    assert raised_at(200, KeyboardInterrupt(), lambda: model.fit(X, y))
    assert model.score(X, y) >= before
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y, callback=press)
    assert model.n_iter_ == 8 and model.score(X, y) > before


def test_a_warm_start_that_is_cut_short_keeps_the_better_model(tmp_path):
    X = np.random.default_rng(0).uniform(1, 5, (80, 12))
    y = 3 * X[:, 0] ** 2 / X[:, 1]
    law = gs.SemanticRegressor(random_state=0, warm_start=True).fit(X, y)
    assert law.set_params(max_time=0).fit(X, y).predict(X) == pytest.approx(y)
    assert len(law.constants_) == 1
    gs.save(
        pruned := quick(gs.SSHCRegressor, max_iter=20, prune=True).fit(X, y), tmp_path / "m.json"
    )
    loaded = gs.load(tmp_path / "m.json").set_params(warm_start=True)
    for _ in range(2):
        assert loaded.fit(X, y, callback=lambda now: True).score(X, y) >= pruned.score(X, y)
    assert loaded.n_iter_ == 2 and loaded.fit(X, y).model_ == pruned.model_


def test_ctrl_c_waits_until_a_kernel_has_loaded(monkeypatch):
    steps = []

    def load(*_):
        time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGINT)
        steps.extend(sum(range(10_000)) for _ in range(50))

    monkeypatch.setattr(compiling, "_compile", load)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            compiling.kernel(lambda: None)()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert len(steps) == 50


def test_a_file_opens_with_its_whole_numbers_as_javascript_writes_them(tmp_path):
    table, y = mixed_table()
    start = 2.0 * sympy.Symbol("size")
    models = [
        quick(gs.SemanticRegressor, start=start).fit(table, y),
        quick(gs.SLMClassifier).fit(table, (y > 2) * 1.0),
    ]
    paths = [*(Path(__file__).parent.glob("format_[12]/[em]*.json"))]
    for number, model in enumerate(models):
        gs.save(model, path := tmp_path / f"{number}.json")
        paths.append(path)
    for path in paths:
        whole = json.loads(
            path.read_text(), parse_float=lambda x: int(float(x)) if x.endswith(".0") else float(x)
        )
        (tmp_path / "js.json").write_text(json.dumps(whole))
        first, second = gs.load(path), gs.load(tmp_path / "js.json")
        assert first.model_.size == second.model_.size and first.history_.equals(second.history_)
    np.testing.assert_array_equal(second.predict(table), models[-1].predict(table))
    assert second.classes_.dtype == float


LIMITS = """
    import resource
    import numpy as np, pandas as pd
    import deap_gsgp as gs

    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 2)), rng.normal(size=3000)
    wide = rng.normal(size=(5, 1000))
    space = gs.SemanticSpace(gs.make_pset(2), X, y)
    one = gs.SemanticTree(gs.genHalfAndHalf(space.pset), space.pset)
    runs = pd.DataFrame({"x": rng.uniform(1, 2, 400), "run": pd.Categorical(np.arange(400) % 100)})
    fitted = gs.SemanticRegressor(template="a + b*x", per_group={"a": "run", "b": "run"})
    fitted.fit(runs, runs.x + y[:400])
    crossed = gs.GSGPRegressor(variant=None, random_state=0).fit(X[:50], y[:50])
    long, _ = runs.iloc[np.arange(1_100_000) % 400], (gs.to_sql, gs.to_excel)
    many = runs.iloc[np.arange(150_000) % 400]

    with open("/proc/self/statm") as file:
        used = int(file.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + 300 * 2**20,) * 2)
    seconds = int(sum(resource.getrusage(resource.RUSAGE_SELF)[:2]))
    resource.setrlimit(resource.RLIMIT_CPU, (seconds + 30,) * 2)
    for call in (
        lambda: gs.SemanticClassifier().fit(X, np.arange(3000) % 1000),
        lambda: gs.SSHCClassifier().fit(X, np.arange(3000) % 1000),
        lambda: gs.make_pset(10**7),
        lambda: gs.SemanticRegressor(sample_size=10**9).fit(X, y),
        lambda: gs.SLMRegressor(sample_size=10**5).fit(wide, y[:5]),
        lambda: gs.GSGPRegressor(population_size=10**9).fit(X, y),
        lambda: gs.GSGPRegressor(tournament_size=10**9).fit(X, y),
        lambda: gs.sampleTrees(one, 10**9, space),
        lambda: gs.sampleNeurons(one, 10**9, space),
        lambda: gs.sampleTerms(one, 10**9, space),
        lambda: gs.slm(space, sample_size=10**9),
        lambda: gs.to_sql(crossed),
        lambda: gs.to_excel(fitted, "long.xlsx", long),
    ):
        try:
            call()
        except ValueError as error:
            print(error)
    assert np.isfinite(fitted.predict_interval(many)).all()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="The caps on memory and time are Linux's.")
def test_work_past_a_limit_is_refused_under_caps_on_memory_and_time(tmp_path):
    command = [sys.executable, "-c", textwrap.dedent(LIMITS)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("past the limit of") == LIMITS.count("lambda")
