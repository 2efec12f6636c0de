"""What the default search makes of a scientist's few rows, and of waves, corners and switches."""

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.optimize import curve_fit
from scipy.stats import norm

import deap_gsgp as gs

a, b, c, d, e, t, x = sympy.symbols("a b c d e t x")


def fitted(columns, y, functions=None, **given):
    model = gs.SemanticRegressor(functions=functions, random_state=0)
    return model.fit(pd.DataFrame(columns), y, **given)


def normal(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def powers(model):
    """Of a formula that must be a number times powers of columns."""
    found = model.sympy().as_coeff_Mul()[1].as_powers_dict()
    assert all(base.is_Symbol for base in found), model.text()
    return {base.name: float(power) for base, power in found.items()}


def assert_exact(model, law, beyond):
    assert model.stop_reason_.startswith("exact law")
    wanted = sympy.lambdify(list(beyond), law)(*beyond.values())
    np.testing.assert_allclose(model.predict(pd.DataFrame(beyond)), wanted, rtol=1e-8, atol=1e-8)


def test_keplers_six_planets_give_his_third_law():
    days = [87.77, 224.70, 365.25, 686.95, 4332.62, 10759.2]
    model = fitted({"a": [0.389, 0.724, 1, 1.524, 5.2, 9.51]}, days)
    assert powers(model) == {"a": 1.5}
    assert model.constants_["value"].item() == pytest.approx(365.25, rel=0.003)


def test_an_enzymes_rate_gets_a_law_that_levels_off():
    rates = [76, 47, 97, 107, 123, 139, 159, 152, 191, 201, 207, 200]
    model = fitted({"conc": np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2)}, rates)
    assert len(model.constants_) in (2, 3)
    high, higher = model.predict(pd.DataFrame({"conc": [100.0, 1e6]}))
    assert 200 < high <= higher < 240


@pytest.mark.parametrize("given", ["sample_weight", "sigma", None])
def test_two_dozen_rows_give_their_power_law(given):
    size, count = np.random.default_rng(0).uniform(1, [[50], [100]], (2, 24))
    law = 1.5 * size**0.4 / count**0.55
    weighing = {"sample_weight": (0.03 * law) ** -2, "sigma": 0.03 * law}
    y, extra = law * (1 + 0.03 * normal(24, 1)), {given: weighing[given]} if given else {}
    found = powers(fitted({"d": size, "N": count}, y, **extra))
    assert found == pytest.approx({"d": 0.4, "N": -0.55}, abs=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_relative_noise_is_seen_and_a_power_stays_within_its_standard_error(seed):
    values = np.geomspace(1, 1000, 15)
    y = 2 * values**0.72 * (1 + 0.05 * normal(15, seed))
    (best, _), covariance = np.polyfit(np.log(values), np.log(y), 1, cov=True)
    assert abs(powers(fitted({"x": values}, y))["x"] - best) < covariance[0, 0] ** 0.5


def test_a_whole_power_is_given_up_where_the_rows_speak_against_it():
    values = np.linspace(1, 2, 8)
    y = 0.77 * values**3.8 + 0.03 * normal(8)
    (_, best), _ = curve_fit(lambda x, k, p: k * x**p, values, y)
    assert powers(fitted({"x": values}, y))["x"] == pytest.approx(best, abs=0.03)


def test_a_handful_of_exact_rows_are_enough():
    values = np.arange(1.0, 6.0)
    assert fitted({"x": values}, values**2).sympy() == x**2
    bits = {"a": np.array([0, 0, 1, 1]), "b": np.array([0, 1, 0, 1])}
    assert_exact(fitted(bits, [0.0, 1.0, 1.0, 0.0]), a + b - 2 * a * b, bits)


def test_a_wave_of_ten_turns():
    times = np.linspace(0, 2, 400)
    model = fitted({"t": times}, 2 * np.sin(10 * np.pi * times))
    assert_exact(model, 2 * sympy.sin(10 * sympy.pi * t), {"t": times + 2.01})


def test_the_yearly_cycle_of_the_southern_oscillation(shared_data):
    y, months = np.loadtxt(shared_data / "curves" / "ENSO.dat", skiprows=60).T
    waves = fitted({"x": months}, y).sympy().atoms(sympy.sin, sympy.cos)
    periods = [2 * np.pi / abs(float(wave.args[0].diff(x))) for wave in waves]
    assert any(abs(period - 12) < 0.1 for period in periods)


def test_a_damped_wave_in_noise():
    def law(times):
        return 3 * np.exp(-0.3 * times) * np.cos(2.5 * times + 0.4)

    times, later = np.linspace(0, 10, 60), np.linspace(10, 20, 60)
    model = fitted({"t": times}, law(times) + 0.05 * normal(60))
    assert len(model.constants_) == 4
    np.testing.assert_allclose(model.predict(pd.DataFrame({"t": later})), law(later), atol=0.02)


def test_hills_curve_is_written_as_hill_wrote_it():
    values = np.linspace(0.1, 10, 200)
    model = fitted({"x": values}, values**2.7 / (values**2.7 + 3**2.7))
    assert model.text().startswith("y = x^2.7/(x^2.7 + 19.419")
    assert_exact(model, x**2.7 / (x**2.7 + 3**2.7), {"x": np.array([0.0, 0.01, 100.0])})


def test_a_close_approximation_is_not_called_exact():
    values = np.linspace(0, 1, 200)
    model = fitted({"x": values}, np.exp(values), functions=[])
    assert np.abs(model.predict(pd.DataFrame({"x": values})) - np.exp(values)).max() < 1e-4
    assert not model.stop_reason_.startswith("exact law")


def test_rounded_rows_still_give_an_exact_law():
    first, second = np.random.default_rng(0).uniform(1, 5, (2, 300))
    model = fitted({"a": first, "b": second}, (2.2 * first / second).astype(np.float32))
    assert model.text() == "y = 2.2·a/b"
    assert model.stop_reason_.startswith("exact law")


LAWS = {
    "min": (sympy.Min(a, b) * c, 1, 10),
    "max": (sympy.Max(a * b, c**2), 1, 5),
    "switch": (sympy.Piecewise((b**2, a > 0), (3 * b - 1, True)), -2, 2),
    "sum of angles": (c**2 * sympy.sin(a + d + e), -2, 2),
    "asin": (sympy.asin(a * sympy.sin(b)), 0.1, 0.9),
    "acos": (c * sympy.acos(a * b), 0.1, 0.9),
    "atan": (sympy.atan(a * b / c), 1, 5),
    "tan": (a * sympy.tan(b), 0.1, 1.3),
}


@pytest.mark.parametrize("name", LAWS)
def test_a_law_is_found_saved_and_exported(name, tmp_path):
    law, low, high = LAWS[name]
    names = sorted(symbol.name for symbol in law.free_symbols)
    rows, fresh = np.random.default_rng(0).uniform(low, high, (2, len(names), 400))
    model = fitted(dict(zip(names, rows, strict=True)), sympy.lambdify(names, law)(*rows))
    gs.save(model, tmp_path / "law.json")
    model, wanted = gs.load(tmp_path / "law.json"), sympy.lambdify(names, law)(*fresh)
    assert_exact(model, law, dict(zip(names, fresh, strict=True)))
    assert sympy.count_ops(model.sympy()) <= 2 * sympy.count_ops(law) + 2
    np.testing.assert_allclose(sympy.lambdify(names, model.sympy())(*fresh), wanted, atol=1e-8)


def test_a_switch_in_noise_has_its_threshold_and_reads_as_two_cases():
    first, second = np.random.default_rng(0).uniform(-2, 2, (2, 400))
    y = np.where(first > 0.7, second**2, 3 * second - 1) + 0.05 * normal(400)
    model = fitted({"a": first, "b": second}, y)
    assert "b^2·[a > 0.7] + [a ≤ 0.7]·(" in model.text()
    assert r"\leq 0.7" in model.latex()


def test_each_side_of_a_switch_may_be_undefined_on_the_other():
    values = np.random.default_rng(0).uniform(-3, 5, 300)
    model = fitted({"x": values}, np.where(values > 1, np.log(np.abs(values)) + 2, 0.0))
    law = sympy.Piecewise((sympy.log(abs(x)) + 2, x > 1), (0, True))
    assert_exact(model, law, {"x": np.array([-50.0, 0.5, 1.5, 50.0])})


def test_start_may_hold_corners_and_inverse_functions():
    first, second = np.random.default_rng(0).uniform(0.1, 3, (2, 100))
    y = 2 * np.minimum(first, 1.4) * np.arcsinh(0.7 * second)
    start = sympy.Min(a, 1.2) * sympy.asinh(b)
    model = gs.SemanticRegressor(start=start, functions=[], random_state=0)
    model.fit(pd.DataFrame({"a": first, "b": second}), y)
    assert model.stop_reason_.startswith("exact law")
    assert model.predict(pd.DataFrame({"a": [9.0], "b": [9.0]})) == pytest.approx(
        2.8 * np.arcsinh(6.3)
    )


@pytest.mark.parametrize("noise", [0, 0.05])
def test_one_stray_row_buys_no_wild_law(noise):
    values = np.linspace(1, 5, 20)
    model = fitted({"x": values}, 2 * values + 3 * (values == 5) + noise * normal(20))
    assert not model.stop_reason_.startswith("exact law")
    assert (model.predict(pd.DataFrame({"x": np.linspace(5, 6, 500)})) > 9).all()


def test_a_limit_on_length_keeps_a_law_that_leaves_only_noise():
    values = np.linspace(0.1, 10, 40)
    model = fitted({"x": values}, 200 * values / (values + 1.3) + 2 * normal(40))
    assert len(model.constants_) == 2
    assert model.at_length(25).text() == model.text()


def test_relative_noise_shows_in_standard_errors_and_intervals():
    values = np.geomspace(0.1, 1000, 30)
    y = 2.7 * values**1.37 * (1 + 0.05 * normal(30))
    model = fitted({"x": values}, y)
    _, covariance = np.polyfit(np.log(values), np.log(y), 1, cov=True)
    errors = np.sqrt(covariance.diagonal())[::-1] * [2.7, 1]
    np.testing.assert_allclose(model.constants_["std_error"], errors, rtol=0.2)
    low, high = model.predict_interval(pd.DataFrame({"x": values})).T
    assert ((high / low > 1.1) & (high / low < 1.3)).all()


@pytest.mark.parametrize("sigma", [None, 0.3])
def test_a_noisy_line_comes_back_as_a_line_with_both_its_errors(sigma):
    values = np.linspace(1, 10, 10)
    y = 1 + 0.5 * values + 0.3 * normal(10, 1)
    model = fitted({"x": values}, y, sigma=sigma)
    given = {"w": np.full(10, 1 / sigma), "cov": "unscaled"} if sigma else {"cov": True}
    best, covariance = np.polyfit(values, y, 1, **given)
    errors = np.sqrt(covariance.diagonal())
    assert (np.abs(model.constants_["value"] - best) < errors).all()
    np.testing.assert_allclose(model.constants_["std_error"], errors, rtol=0.1)


def test_a_sample_may_admit_more_kinds_of_noise_than_its_table():
    rng = np.random.default_rng(1)
    x, group, sex = rng.uniform(1, 4, 400), rng.choice(5, 400), rng.choice(2, 400)
    X = np.column_stack([x, *np.eye(5)[group].T, 1 - sex, 18628 + rng.uniform(0, 400, 400)])
    y = 10 * x / (1 + 2 * (sex == 0) + x)
    assert gs.SemanticRegressor(random_state=0).fit(X, y).score(X, y) > 1 - 1e-9


@pytest.mark.parametrize("noise", [0.0, 0.01])
@pytest.mark.parametrize("seed", range(2))
def test_a_law_whose_values_span_many_decades_beats_the_constant(seed, noise):
    times, rates = np.random.default_rng(seed).uniform(0.1, 10, (2, 400))
    truth = 3 * np.exp(-times * rates)
    model = fitted({"t": times, "a": rates}, truth * (1 + noise * normal(400, seed)))
    np.testing.assert_allclose(model.predict(pd.DataFrame({"t": times, "a": rates})), truth, 0.01)


@pytest.mark.parametrize("given", [None, "sigma", "sample_weight"])
@pytest.mark.parametrize("seed", range(2))
def test_rutherfords_law_is_found_however_its_relative_noise_is_stated(seed, given):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"e": 10 ** rng.uniform(-1, 1, 600), "t": rng.uniform(0, 2 * np.pi, 600)})
    table.loc[0, "t"] = 2 * np.pi - 1e-3
    truth = 3.3 / (table.e**2 * np.sin(table.t / 2) ** 4)
    stated = {"sigma": 0.01 * truth, "sample_weight": truth**-2}
    model = fitted(
        table, truth * (1 + 0.01 * normal(600, seed)), **({given: stated[given]} if given else {})
    )
    np.testing.assert_allclose(model.predict(table), truth, 0.003)


@pytest.mark.parametrize("seed", range(2))
def test_error_bars_in_per_cent_do_not_hide_a_resonance(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(10 ** rng.uniform(-1, 1, (600, 3)), columns=["a", "b", "c"])
    table.loc[0, "c"] = table.b[0] * 1.0003
    truth = table.a / (table.b**2 - table.c**2)
    model = fitted(table, truth * (1 + 0.01 * normal(600, seed)), sigma=0.01 * truth.abs())
    assert np.median(np.abs(model.predict(table) / truth - 1)) < 0.003


def test_the_far_tails_of_a_normal_density_do_not_overflow_the_search():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(10 ** rng.uniform(-1, 1, (2000, 3)), columns=["x", "a", "b"])
    truth = norm.pdf(table.x, table.a, table.b)
    table, truth = table[truth > 1e-300], truth[truth > 1e-300]
    model = fitted(table, truth * (1 + 0.01 * normal(len(truth))))
    assert np.median(np.abs(model.predict(table) / truth - 1)) < 0.003
