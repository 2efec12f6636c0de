"""Damage model files. Each must raise ModelFileError, or load as a model that works.

Usage: python tests/stress_files.py COUNT [SEED]
"""

import copy
import faulthandler
import json
import random
import re
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import sympy
from fitting import CLASSIFIERS, REGRESSORS, mixed_table, problem, quick, run_toolbox

import deap_gsgp as gs

CPU_SECONDS, MEMORY_BYTES = 10, 4 * 2**30
ODD_VALUES = [None, True, -1, 0, 1, 2, 7, 2**31, 2**63, 10**400, -0.5, 0.0, 1e-320, 1e308, -1e308]
ODD_VALUES += ["", "x0", "x999999999", "@0", "@999", "add", "number", "category", "\0", "os.system"]
ODD_VALUES += [[], [[]], [0], [1.0, -1.0], ["a", "b"], {}, {"call": "eval", "arity": 1}]


def originals(path):
    """One sound file of each kind."""
    run_toolbox("slm", 3, callback=gs.Checkpoint(path, every=1))
    yield path.read_bytes()
    table, y = mixed_table()
    models = [run_toolbox("mutate", 3)[0][0]]
    for kind in REGRESSORS + CLASSIFIERS:
        stop = {"stop": ["edv", gs.Patience(5)], "max_iter": 2}
        if kind in REGRESSORS:
            models.append(quick(kind, **stop).fit(table, y))
        else:
            labels = np.array(["low", "mid", "high"])[np.digitize(y, [1.5, 3])]
            models.append(quick(kind, class_weight={"low": 2}, **stop).fit(table, labels))
            models.append(quick(kind, max_iter=1).fit(*problem(kind)))
    by_colour = {"template": "a + k*day", "per_group": {"a": "colour"}, "max_iter": 0}
    models.append(quick(gs.SemanticRegressor, **by_colour).fit(table, y))
    start = sympy.sin(sympy.Symbol("x0") / 9)
    with_start = quick(gs.SemanticRegressor, start=start, max_iter=1)
    for model in [*models, with_start.fit(*problem(gs.SemanticRegressor))]:
        gs.save(model, path)
        yield path.read_bytes()
    midway = [gs.Checkpoint(path, every=2), lambda neighborhood: neighborhood.gen == 2]
    quick(gs.SemanticRegressor).fit(table, y, callback=midway)
    yield path.read_bytes()


def damage_bytes(content, rng):
    content = bytearray(content)
    first, second = sorted(rng.sample(range(len(content)), 2))
    length = min(rng.choice([1, 4, 40]), second - first)
    one, other = slice(first, first + length), slice(second, second + length)
    match rng.randrange(5):
        case 0:
            content[first] = rng.randrange(256)
        case 1:
            digits = [place for place, byte in enumerate(content) if 48 <= byte <= 57]
            content[rng.choice(digits)] = rng.choice(b"0123456789e-")
        case 2:
            del content[second:]
        case 3:
            del content[one]
        case 4:
            content[other], content[one] = content[one], content[other]
    return bytes(content)


def some_field(document, rng):
    """A walk down from the top, so that a small field is hit as often as a large one."""
    holder, key = document, rng.choices(list(document), [1, 1, 40, 12])[0]
    while isinstance(holder[key], dict | list) and holder[key]:
        if holder is not document and rng.random() < 0.15:
            break
        holder = holder[key]
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    return holder, key


def damage_fields(content, rng):
    document = json.loads(content)
    (holder, key), (other, other_key) = some_field(document, rng), some_field(document, rng)
    match rng.randrange(5):
        case 0:
            del holder[key]
        case 1:
            holder[key], other[other_key] = copy.deepcopy((other[other_key], holder[key]))
        case 2 if isinstance(holder, list):
            holder.insert(key, rng.choice(holder))
        case 3 if type(holder[key]) in (int, float):
            holder[key] = rng.choice([-holder[key], holder[key] + 1, holder[key] - 1])
        case _:
            holder[key] = rng.choice(ODD_VALUES)
    return json.dumps(document).encode()


def rows_for(estimator):
    values = {"date": pd.to_datetime(["2021-05-01", "2022-01-01"]), "category": ["red", "teal"]}
    columns = estimator._fitted.frame.columns  # a stage may read one that the model does not
    if estimator.model_.is_template:  # it has no constant for an unseen label
        values["category"] = ["red", "blue"]
    table = pd.DataFrame({each.name: values.get(each.kind, [0.5, 20.0]) for each in columns})
    return (
        table
        if hasattr(estimator, "feature_names_in_")
        else table.set_axis(range(len(columns)), axis=1)
    )


def use(model, path):
    """Do what a user would with a loaded model. A changed constant may overflow."""
    gs.save(model, path)
    if not hasattr(model, "fit"):
        individual = getattr(model, "individual", model)
        width = len(json.loads(path.read_bytes())["model"]["arguments"])
        assert individual.predict(np.ones((2, width))).shape == (2,) and repr(individual)
        return
    assert model.model_.size > 0 and repr(model) and model.n_iter_ <= len(model.history_)
    if hasattr(type(model), "front_"):
        assert len(model.front_) > 0
        assert getattr(model, "constants_", None) is None or model.constants_.shape[1] == 2
    try:
        rows = rows_for(model)
        assert len(model.predict(rows)) == len(list(model.staged_predict(rows))[-1]) == 2
        assert not hasattr(model, "predict_interval") or model.predict_interval(rows).size == 4
        assert not hasattr(model, "feature_importances_") or len(model.explain(rows)) >= 2
    except ValueError as error:
        if not re.search("overflows or is undefined|no intervals|per_group found no", str(error)):
            raise


def outcome(content, path):
    path.write_bytes(content)
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # unhandled, it ends the process
    try:
        try:
            model = gs.load(path)
        except gs.ModelFileError:
            return "refused"
        use(model, path)
        return "loaded"
    except Exception:
        traceback.print_exc(limit=-3)
        return "FAILED"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def main(count, seed=0):
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)
    warnings.simplefilter("ignore")
    outcomes, slowest = Counter(), 0.0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        files = list(originals(path))
        assert all(outcome(content, path) == "loaded" for content in files)
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        for number in range(count):
            rng, started = random.Random(f"{seed} {number}"), time.process_time()
            damage = damage_bytes if rng.random() < 0.3 else damage_fields
            result = outcome(damage(files[number % len(files)], rng), path)
            slowest = max(slowest, time.process_time() - started)
            outcomes[result] += 1
            if result == "FAILED":
                print(f"File {number} failed.", file=sys.stderr)
    print(
        f"{count} damaged files: {outcomes['refused']} refused, {outcomes['loaded']} loaded and "
        f"worked, {outcomes['FAILED']} failed; the slowest took {slowest:.2f} s"
    )
    return outcomes["FAILED"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
