"""Every kind of file that a release wrote opens whole, and a fit that it left goes on."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fitting import outputs, run_toolbox
from saved_files import KINDS, OWN_PSET, behaviour, shop
from typer.testing import CliRunner

import deap_gsgp as gs
from deap_gsgp.__main__ import app

FOLDERS = sorted(Path(__file__).parent.glob("format_*"))
each_format = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
RECORDS = {folder: json.loads((folder / "behaviour.json").read_text()) for folder in FOLDERS}


def test_the_latest_format_has_a_file_of_every_kind():
    assert RECORDS[FOLDERS[-1]].keys() == KINDS.keys()


def assert_as_recorded(found, name, folder):
    recorded = dict(RECORDS[folder][name])
    assert found.keys() == recorded.keys()
    assert found.pop("stop_reason", None) == recorded.pop("stop_reason", None)
    for key, values in recorded.items():
        rtol = 1e-6 if key == "intervals" else 1e-11  # scipy's Student's t varies by release
        atol = 0.02 * np.ptp(values) if key == "contributions" else 0  # some are sampled
        np.testing.assert_allclose(found[key], values, rtol, atol, err_msg=key)


@pytest.mark.parametrize(
    ("folder", "name"),
    [pytest.param(x, name, id=f"{x.name}-{name}") for x in FOLDERS for name in RECORDS[x]],
)
def test_a_file_gives_what_it_gave_and_so_does_its_new_copy(folder, name, tmp_path):
    assert_as_recorded(behaviour(name, folder), name, folder)
    gs.save(gs.load(folder / f"{name}.json", OWN_PSET), tmp_path / f"{name}.json")
    assert_as_recorded(behaviour(name, tmp_path), name, folder)


@each_format
@pytest.mark.parametrize("name", ["semantic_booleans", "exact_law", "noisy_law_from_start"])
def test_a_warm_start_that_is_cut_short_keeps_a_model_that_saves(folder, name, tmp_path):
    (X, y), model = KINDS[name][0](), gs.load(folder / f"{name}.json")
    before = model.score(X, y)
    model.set_params(warm_start=True, max_iter=9, max_time=0.0).fit(X, y)
    gs.save(model, tmp_path / "model.json")
    assert gs.load(tmp_path / "model.json").score(X, y) >= before - 1e-9


@each_format
@pytest.mark.parametrize(
    "name",
    [
        *("mid_fit_regressor", "mid_fit_classes", "mid_fit_sshc", "semantic_three_classes"),
        *("semantic_booleans", "noisy_law_from_start"),
    ],
)
def test_a_saved_fit_goes_on_from_its_last_generation(folder, name):
    X, y = KINDS[name][0]()
    model, gens = gs.load(folder / f"{name}.json"), []
    first_error = model.history_["error"][0]
    model.set_params(warm_start=True, max_iter=6)
    model.fit(X, y, callback=lambda now: gens.append(now.gen))
    assert gens[0] > 2 and model.n_iter_ == 6
    assert model.history_["error"][6] < first_error
    assert np.isfinite(outputs(model, X)).all()


@each_format
def test_a_toolbox_checkpoint_ends_where_an_unbroken_run_does(folder):
    _, resumed = run_toolbox(
        "neighbors", 8, seed=9, resume=gs.load(folder / "sshc_checkpoint.json")
    )
    _, straight = run_toolbox("neighbors", 8)
    assert resumed.select("error") == pytest.approx(straight.select("error"), rel=1e-9)


@each_format
def test_the_command_reads_a_new_table_as_its_model_remembers(folder, tmp_path):
    spelling = {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y", "na_rep": "-200"}
    shop(seed=1)[0][:6].to_csv(tmp_path / "new.csv", index=False, **spelling)
    arguments = ["predict", str(folder / "command_regressor.json"), str(tmp_path / "new.csv")]
    written = pd.read_csv(io.StringIO(CliRunner().invoke(app, arguments).stdout))
    recorded = RECORDS[folder]["command_regressor"]
    np.testing.assert_allclose(written["prediction"], recorded["predictions"], rtol=1e-11)
