"""`save` and `load`: round trips, named faults, the files of format 1, and the stress programs."""

import json
import math
import operator
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from deap import gp
from fitting import (
    assert_same_fit,
    each_estimator,
    mixed_table,
    outputs,
    problem,
    quick,
    run_toolbox,
)

import deap_gsgp as gs

HERE = Path(__file__).parent
FORMAT_1 = HERE / "format_1"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@each_estimator
def test_an_estimator_comes_back_whole(kind, path):
    table, y = mixed_table()
    settings = {"stop": ("edv", gs.Patience(7, 0.01)), "max_time": 1e6, "n_jobs": -1}
    if hasattr(kind, "predict_proba"):
        y, settings["class_weight"] = np.digitize(y, [1.5, 3]), {0: 2.0, 2: 0.5}
    estimator = quick(kind, **settings).fit(table, y)
    gs.save(estimator, path)
    content, loaded = path.read_bytes(), gs.load(path)
    assert type(loaded) is kind and loaded.get_params() == estimator.get_params()
    assert loaded.model_ == estimator.model_
    assert list(loaded.feature_names_in_) == list(table.columns)
    assert_same_fit(loaded, estimator, table)
    gs.save(loaded, path)
    assert path.read_bytes() == content


def test_an_individual_comes_back_whole(path):
    (best,), _ = run_toolbox("mutate", 10)
    gs.save(best, path)
    loaded, X = gs.load(path), problem(gs.SSHCRegressor)[0]
    assert loaded == best and str(loaded) == str(best)
    np.testing.assert_array_equal(loaded.predict(X), best.predict(X))


def test_a_users_function_is_found_again_by_name(path):
    pset = gp.PrimitiveSet("MAIN", 2)
    pset.addPrimitive(operator.add, 2)
    pset.addPrimitive(math.erf, 1)
    gs.save(gs.SemanticTree(gp.PrimitiveTree.from_string("add(erf(ARG0), ARG1)", pset), pset), path)
    assert gs.load(path, pset).predict([[0.5, 2]]) == [math.erf(0.5) + 2]
    with pytest.raises(gs.ModelFileError, match=r"'erf'.*pass pset="):
        gs.load(path)


def test_a_save_that_fails_half_way_leaves_the_earlier_file(path, monkeypatch):
    gs.save(run_toolbox("slm", 1)[0][0], path)
    earlier = path.read_bytes()

    def fill_the_disk(self, content):
        with self.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match=f"{path.name}: No space"):
        gs.save(run_toolbox("slm", 2)[0][0], path)
    assert path.read_bytes() == earlier and list(path.parent.iterdir()) == [path]


def changed(name, place, value):
    folder = HERE if "/" in name else FORMAT_1
    document = json.loads((folder / f"{name}.json").read_text())
    *steps, last = [int(step) if step.isdigit() else step for step in place.split(".")]
    holder = document
    for step in steps:
        holder = holder[step]
    holder[last] = value
    return json.dumps(document)


@pytest.mark.parametrize(
    ("name", "place", "value", "words"),
    [
        ("individual", "version", 4, "version 4 is newer.*upgrade"),
        ("individual", "format", "other", "no deap_gsgp model file"),
        ("individual", "nodes.0", ["@0"], "cyclic"),
        ("individual", "nodes.0", ["x3"], "input out of range"),
        ("individual", "nodes.0", ["add", "x0"], "not one whole tree"),
        ("individual", "nodes.0", ["exit()"], "unknown token"),
        ("individual", "nodes.0", [{"call": "exit", "arity": 1}, 1.0], "own function 'exit'"),
        ("individual", "model.root", 10**6, "out of range"),
        ("checkpoint", "model.root", 0, "does not end at the model"),
        ("checkpoint", "model.run.climb.records.1.error", "low", "generation 1 has no error"),
        ("sshc_regressor", "model.name", "Checkpoint", "no known class"),
        ("sshc_regressor", "model.settings.n_jobs", "all", "n_jobs"),
        ("sshc_regressor", "model.settings.stop", {"criterion": ["save", {}]}, "no known class"),
        ("sshc_regressor", "model.notes", {"bounds": "wide"}, "damaged.*votes"),
        ("sshc_regressor", "model.features", [9999], "out of range"),
        ("slm_classifier", "model.classes.values", ["a", "b"], "one offset for each"),
        ("semantic_regressor", "model.notes.votes", [1.0], "notes"),
        ("semantic_regressor", "model.notes.bounds", ["a", "b"], "bounds"),
        ("semantic_regressor", "model.climbs.0.records.2.error", None, "damaged"),
        ("semantic_regressor", "model.chosen", 999, "out of range"),
        ("semantic_classifier", "model.climbs.0.records.1.price", "free", "damaged"),
        ("semantic_regressor", "model.notes.sharpness", "x", "damaged"),
        ("semantic_regressor", "model.notes.default", 999, "damaged"),
        ("format_2/front", "model.loss", "log_loss", "no loss 'log_loss'"),
        ("format_2/front", "model.ensemble", None, "several climbs but no ensemble"),
        ("format_2/front", "model.ensemble.roles", ["terms"], "a role for each climb"),
        ("format_2/front", "model.ensemble.shares.1", [1.0], "a share for each climb"),
        ("format_2/front", "model.ensemble.shares.1.0", -1.0, "shares"),
        ("format_2/front", "model.climbs.0.records.2.error", None, "lacks its error"),
        ("format_2/front", "model.climbs.0.records.2.price", "free", "or price"),
        ("format_2/front", "model.front.1.scores", None, "formula is absent"),
        ("format_2/front", "model.front.1.scores", [], "lacks an output"),
        ("format_2/front", "model.chosen", 999, "out of range"),
    ],
)
def test_a_damaged_field_is_named(name, place, value, words, path):
    path.write_text(changed(name, place, value))
    with pytest.raises(gs.ModelFileError, match=f"model.json: .*{words}"):
        gs.load(path)


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"", "damaged"), (b'{"format": "deap_gs', "truncated"), (b"[" * 10**5, "16 levels")],
    ids=["empty", "truncated", "nested"],
)
def test_what_is_no_model_file_is_a_value_error(content, words, path):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=words):
        gs.load(path)


def test_a_file_past_the_limit_is_refused(path):
    path.touch()
    os.truncate(path, 256 * 10**6 + 1)
    with pytest.raises(gs.ModelFileError, match="256 MB"):
        gs.load(path)


def test_names_from_a_file_cannot_reach_gp_compile_as_code(path):
    path.write_text(changed("individual", "model.arguments", ["exit()", "exit(1)", "exit(2)"]))
    assert "exit" not in str(gs.load(path))


@pytest.mark.parametrize(
    "name",
    [
        "individual",
        "checkpoint",
        "sshc_regressor",
        "slm_classifier",
        "semantic_regressor",
        "semantic_classifier",
    ],
)
def test_files_of_format_1_keep_their_predictions(name):
    """These files stand for those that users hold: never write them anew."""
    recorded = json.loads((FORMAT_1 / "predictions.json").read_text())
    model = gs.load(FORMAT_1 / f"{name}.json")
    X = np.array(recorded["array"])
    if hasattr(model, "feature_names_in_"):
        X = pd.DataFrame(recorded["frame"]).astype({"day": "datetime64[s]"})
    predicted = (
        outputs(model, X)
        if hasattr(model, "fit")
        else getattr(model, "individual", model).predict(X)
    )
    np.testing.assert_allclose(predicted, recorded[name], rtol=1e-12)


def test_a_checkpoint_of_format_1_resumes():
    run = gs.load(FORMAT_1 / "checkpoint.json")
    _, log = run_toolbox("slm", 8, resume=run)
    assert run.gen == 4 and log.select("gen") == list(range(9))
    assert log[8]["error"] < log[4]["error"]


@pytest.mark.skipif(sys.platform != "linux", reason="They fork and set Linux's limits.")
@pytest.mark.parametrize(
    ("program", "count", "words"),
    [("stress_kills.py", "6", "6 of 6 runs resumed"), ("stress_files.py", "200", " 0 failed")],
)
def test_a_seeded_part_of_the_stress_programs(program, count, words):
    done = subprocess.run([sys.executable, HERE / program, count], capture_output=True, text=True)
    assert done.returncode == 0 and words in done.stdout, done.stdout + done.stderr
