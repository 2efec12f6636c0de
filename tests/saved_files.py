"""One file of each kind that a release writes, and a record of what each gives when it is loaded.

`python tests/saved_files.py tests/format_N`, run with the release on the path, adds what the
folder lacks. The files stand for those that users hold, so it never writes one anew.
"""

import json
import math
import random
import subprocess
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import sympy
from fitting import Individual, mixed_table, outputs, problem, quick, run_toolbox

import deap_gsgp as gs

OWN_PSET = gs.make_pset(3, [(math.hypot, 2)])


def shop(seed=0, rows=90):
    """Labels, dates, gaps and booleans, as the command line reads them."""
    table, y = mixed_table(rows, seed)
    member = np.random.default_rng(seed + 1).random(rows) < 0.4
    return table.round({"size": 3}).assign(member=member), (y + 3 * member).round(2)


def law_table(seed=0):
    X = np.random.default_rng(seed).uniform(1, 5, (60, 3))
    # A saved fit goes on only with the very same bits, and NumPy's exp differs between processors.
    decay = np.array([float(Decimal(power).exp()) for power in -0.7 * X[:, 1]])
    return X, 2.5 * X[:, 0] * decay


def noisy_law_table(seed=0):
    X, y = law_table(seed)
    return X, y + np.random.default_rng(seed).normal(0, 0.02, len(y))


def three_classes(seed=0):
    table, y = mixed_table(seed=seed)
    return table, np.array(["low", "mid", "high"])[np.digitize(y, [1.5, 3])]


def numbers(seed=0):
    return problem(gs.SSHCRegressor, seed=seed)


def two_classes(seed=0):
    return problem(gs.SSHCClassifier, seed=seed)


def shop_classes(seed=0):
    table, y = shop(seed)
    return table, y > 3.5


def chain(seed=0):
    """Two years of a dozen shops that grow, with a week and a season; or the dates after them."""
    rng, days = np.random.default_rng(seed), np.arange(0, 730, 3).repeat(2) + 725 * seed
    shops, dates = rng.integers(12, size=len(days)), np.datetime64("2022-01-03") + days
    logs = shops / 6 + days / 900 + 0.2 * (days % 7 > 4) + 0.2 * np.sin(days / 58.1)
    table = pd.DataFrame({"day": dates, "shop": [f"shop {x}" for x in shops]})
    return table, np.exp(3 + logs + rng.normal(0, 0.05, len(days))).round(2)


def fitted(kind, **settings):
    return lambda data, path: gs.save(quick(kind, **settings).fit(*data), path)


def in_mid_fit(kind, calls, **settings):
    """The checkpoint that is on disk when a fit dies after so many generations in all."""

    def write(data, path):
        seen = []
        callbacks = [gs.Checkpoint(path, every=1), lambda now: seen.append(1) or len(seen) == calls]
        quick(kind, max_iter=4, **settings).fit(*data, callback=callbacks)

    return write


def front_member(data, path):
    gs.save(quick(gs.SemanticRegressor, max_iter=5).fit(*data).at_complexity(15), path)


def sshc_checkpoint(data, path):
    run_toolbox("neighbors", 4, callback=gs.Checkpoint(path, every=2))


def crossed_with_own_function(data, path):
    random.seed(3)
    space = gs.SemanticSpace(OWN_PSET, *data)
    first, second = (Individual(gs.genHalfAndHalf(OWN_PSET, 2, 3), OWN_PSET) for _ in range(2))
    gs.cxGeometric(*gs.mutGeometric(first, space), *gs.mutGeometric(second, space), space)
    assert "hypot" in str(first)
    gs.save(first, path)


def by_the_command(*flags):
    def write(data, path):
        with tempfile.TemporaryDirectory() as folder:
            table = Path(folder, "table.csv")
            spelling = {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y", "na_rep": "-200"}
            data[0].assign(y=data[1]).to_csv(table, index=False, **spelling)
            command = ["-m", "deap_gsgp", "fit", table, "-t", "y", "--na", "-200", "-o", path]
            subprocess.run([sys.executable, *command, *flags], check=True, capture_output=True)

    return write


START = sympy.Symbol("x0") * sympy.exp(-sympy.Symbol("x1"))
UPPER_AND_RISING = {"loss": "quantile", "quantile": 0.8, "monotonic_cst": {"size": 1}}
BY_COLOUR = {"template": "a + k*day + m*member", "per_group": {"a": "colour"}}
# Each file's data by seed, and how it is written. Seed 0 gives the training rows.
KINDS = {
    "sshc_classifier": (three_classes, fitted(gs.SSHCClassifier, class_weight={"low": 2})),
    "slm_regressor": (mixed_table, fitted(gs.SLMRegressor, stop=["edv", gs.Patience(5)])),
    "semantic_three_classes": (three_classes, fitted(gs.SemanticClassifier, max_iter=2)),
    "semantic_booleans": (shop, fitted(gs.SemanticRegressor, max_iter=4)),
    "exact_law": (law_table, fitted(gs.SemanticRegressor)),
    "noisy_law_from_start": (
        noisy_law_table,
        fitted(gs.SemanticRegressor, start=START, warm_start=True),
    ),
    "front": (numbers, fitted(gs.SemanticRegressor, max_iter=5)),
    "front_member": (numbers, front_member),
    "mid_fit_regressor": (mixed_table, in_mid_fit(gs.SemanticRegressor, 10)),
    "mid_fit_classes": (three_classes, in_mid_fit(gs.SemanticClassifier, 6)),
    "mid_fit_sshc": (two_classes, in_mid_fit(gs.SSHCClassifier, 2)),
    "sshc_checkpoint": (numbers, sshc_checkpoint),
    "own_function": (numbers, crossed_with_own_function),
    "command_regressor": (shop, by_the_command()),
    "command_classifier": (shop_classes, by_the_command("--method", "slm")),
    "plain_regressor": (shop, fitted(gs.SemanticRegressor, max_length=12, max_iter=2)),
    "plain_classes": (three_classes, fitted(gs.SemanticClassifier, max_length=10, max_iter=2)),
    "quantile_with_trend": (shop, fitted(gs.SemanticRegressor, **UPPER_AND_RISING)),
    "template_by_group": (shop, fitted(gs.SemanticRegressor, **BY_COLOUR)),
    "population": (mixed_table, fitted(gs.GSGPRegressor, variant="SLIM*ABS", stop="signal")),
    "pruned_deep_network": (numbers, fitted(gs.SLMRegressor, hidden_layers=2, prune=True)),
    "forecast": (chain, fitted(gs.SemanticRegressor, max_iter=2)),
    "plain_forecast": (chain, fitted(gs.SemanticRegressor, max_length=20, max_iter=2)),
    "glass_box": (chain, fitted(gs.SemanticRegressor, max_interaction=2, max_iter=2)),
    "explained": (three_classes, fitted(gs.SemanticClassifier, max_iter=1)),
    "shared_patches": (three_classes, fitted(gs.SemanticClassifier, max_iter=2)),
}


def behaviour(name, folder):
    """All that a user can read from the file, on a few new rows."""
    model, X = gs.load(folder / f"{name}.json", OWN_PSET), KINDS[name][0](seed=1)[0][:6]
    if not hasattr(model, "fit"):
        return {"predictions": getattr(model, "individual", model).predict(X).tolist()}
    if name.startswith("command"):  # as `read_table` spells them
        X = X.assign(member=X["member"].map({True: "true", False: "false"}))
    staged = getattr(model, "staged_predict_proba", model.staged_predict)
    found = {
        "predictions": outputs(model, X).tolist(),
        "staged": [stage.tolist() for stage in staged(X)][:6],
        "history": model.history_["error"].tolist(),
        "stop_reason": model.stop_reason_,
    }
    front = getattr(model, "front_", pd.DataFrame())
    if len(front):
        found["front"] = front[["complexity", "error"]].to_numpy().tolist()
        members = map(model.at_complexity, front["complexity"])
        found["members"] = [outputs(member, X[:2]).tolist() for member in members]
    if model.model_.is_template:
        found["constants"] = model.constants_.to_numpy().tolist()
    if hasattr(model, "predict_interval") and model._fitted.uncertainties:
        found["intervals"] = model.predict_interval(X).tolist()
    if hasattr(model, "feature_importances_"):
        explained = model.explain(X)
        first = explained[model.classes_[0]] if isinstance(explained, dict) else explained
        found["contributions"] = first.to_numpy().tolist()
    if hasattr(model, "intercept_"):
        found["effects"] = [np.abs(x.to_numpy()).sum() for x in model.effects().values()]
    return found


def main(folder):
    folder.mkdir(exist_ok=True)
    record = folder / "behaviour.json"
    recorded = json.loads(record.read_text()) if record.exists() else {}
    for name, (data, write) in KINDS.items():
        if name not in recorded:
            write(data(), folder / f"{name}.json")
            recorded[name] = behaviour(name, folder)
    lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in recorded.items())
    record.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
