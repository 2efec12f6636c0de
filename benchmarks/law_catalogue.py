"""Laws of school physics and chemistry, each with a range for every input."""

from collections.abc import Callable
from dataclasses import dataclass

import sympy
from sympy import cos, exp, log, pi, sin, sqrt

G, R, F, C = 6.674e-11, 8.314, 96485.0, 2.998e8
H, KB, K0, QE, SIGMA, MU0 = 6.626e-34, 1.381e-23, 8.988e9, 1.602e-19, 5.670e-8, 1.2566e-6


@dataclass(frozen=True)
class Law:
    """A formula, and the training range of each of its arguments."""

    name: str
    formula: Callable[..., sympy.Expr]
    ranges: tuple[tuple[float, float], ...]


def law(name: str, formula: Callable[..., sympy.Expr], *ranges: tuple[float, float]) -> Law:
    return Law(name, formula, ranges)


# The search was developed against these.
# fmt: off
DEVELOPMENT = [
    # Products and ratios
    law("kinetic energy", lambda m, v: m * v**2 / 2, (1, 100), (1, 30)),
    law("gravitation", lambda a, b, r: G * a * b / r**2, (1e23, 1e25), (1e21, 1e23), (1e8, 5e8)),
    law("Coulomb", lambda p, q, r: K0 * p * q / r**2, (-5e-6, 5e-6), (1e-6, 5e-6), (0.1, 0.5)),
    law("ideal gas", lambda n, t, v: R * n * t / v, (0.5, 5), (250, 500), (0.01, 0.1)),
    law("de Broglie", lambda m, v: H / (m * v), (1e-30, 1e-29), (1e5, 1e6)),
    law("Poiseuille", lambda p, r, e, s: pi * p * r**4 / (8 * e * s),
        (100, 1000), (1e-3, 3e-3), (1e-3, 5e-3), (0.5, 2)),
    law("drag", lambda c, d, a, v: c * d * a * v**2 / 2, (0.2, 1.2), (0.9, 1.3), (1, 4), (5, 40)),
    law("wire field", lambda i, r: MU0 * i / (2 * pi * r), (1, 20), (0.01, 0.2)),
    # Roots and other powers
    law("pendulum", lambda s, g: 2 * pi * sqrt(s / g), (0.2, 3), (1.6, 25)),
    law("Kepler", lambda a, m: 2 * pi * sqrt(a**3 / (G * m)), (5e10, 5e11), (1e30, 4e30)),
    law("molecular speed", lambda t, m: sqrt(3 * R * t / m), (200, 800), (0.004, 0.08)),
    law("adiabat", lambda p, a, b: p * (a / b) ** 1.4, (1e5, 3e5), (1, 4), (1, 4)),
    law("final speed", lambda u, a, s: sqrt(u**2 + 2 * a * s), (1, 20), (1, 5), (5, 50)),
    law("hypotenuse", lambda a, b: sqrt(a**2 + b**2), (-5, 5), (1, 8)),
    law("distance", lambda a, b, c, d: sqrt((a - b) ** 2 + (c - d) ** 2), *[(-5, 5)] * 4),
    law("time dilation", lambda t, v: t / sqrt(1 - v**2 / C**2), (1, 10), (2e7, 1.9e8)),
    law("impedance", lambda r, w, s, c: sqrt(r**2 + (w * s - 1 / (w * c)) ** 2),
        (10, 100), (200, 600), (0.1, 0.4), (2e-5, 8e-5)),
    law("damped frequency", lambda k, m, b: sqrt(k / m - b**2 / (4 * m**2)),
        (20, 60), (1, 3), (1, 4)),
    # Polynomials and other sums
    law("displacement", lambda u, a, t: u * t + a * t**2 / 2, (0, 20), (-5, 5), (0, 10)),
    law("height", lambda h, v, t: h + v * t - 4.905 * t**2, (0, 50), (5, 30), (0, 4)),
    law("Fahrenheit", lambda c: 1.8 * c + 32, (-40, 100)),
    law("heat", lambda m, c, a, b: m * c * (b - a), (0.1, 5), (400, 4200), (270, 300), (310, 370)),
    law("Bernoulli", lambda p, d, v, h: p + d * v**2 / 2 + 9.81 * d * h,
        (5e4, 2e5), (700, 1300), (1, 15), (1, 10)),
    law("mechanical energy", lambda m, v, k, x: m * v**2 / 2 + k * x**2 / 2,
        (1, 5), (-4, 4), (10, 100), (-1, 1)),
    law("net radiation", lambda e, a, t, s: SIGMA * e * a * (t**4 - s**4),
        (0.2, 0.9), (0.5, 2), (350, 600), (250, 340)),
    law("photoelectric", lambda w, f: H * C / w - QE * f, (1e-7, 2.5e-7), (2, 4.5)),
    law("Rydberg", lambda z, a, b: 1.097e7 * z**2 * (1 / a**2 - 1 / b**2), (1, 4), (1, 3), (4, 9)),
    law("Carnot", lambda c, h: 1 - c / h, (250, 350), (450, 900)),
    law("Gibbs", lambda h, t, s: h - t * s, (-2e5, 2e5), (250, 900), (-200, 200)),
    law("expansion", lambda s, a, t: s * (1 + a * t), (1, 3), (1e-4, 1e-3), (10, 300)),
    law("Lennard-Jones", lambda e, r: 4 * e * (r**-12 - r**-6), (0.5, 2), (0.95, 2)),
    law("lens maker", lambda n, a, b: (n - 1) * (1 / a + 1 / b), (1.3, 1.9), (0.1, 1), (0.1, 1)),
    # Ratios of sums
    law("parallel resistors", lambda a, b: a * b / (a + b), (10, 1000), (10, 1000)),
    law("three resistors", lambda a, b, c: 1 / (1 / a + 1 / b + 1 / c), *[(10, 100)] * 3),
    law("image distance", lambda u, f: u * f / (u - f), (0.4, 1), (0.05, 0.2)),
    law("Michaelis-Menten", lambda v, s, k: v * s / (k + s), (1, 10), (1e-4, 1e-2), (5e-4, 5e-3)),
    law("Langmuir", lambda k, p: k * p / (1 + k * p), (0.1, 2), (0.1, 5)),
    law("Hill", lambda v, s: v * s**3 / (27 + s**3), (1, 5), (0.5, 8)),
    law("Doppler", lambda f, o, s: f * (343 + o) / (343 - s), (200, 1000), (0, 60), (0, 100)),
    law("centre of mass", lambda m, n, a, b: (m * a + n * b) / (m + n),
        (1, 10), (1, 10), (-5, 5), (-5, 5)),
    law("Atwood", lambda m, n: 9.81 * (m - n) / (m + n), (1, 10), (1, 10)),
    law("velocity addition", lambda u, v: (u + v) / (1 + u * v / C**2), (1e7, 2e8), (1e7, 2e8)),
    law("load power", lambda e, r, s: e**2 * r / (r + s) ** 2, (1.5, 12), (1, 20), (0.5, 5)),
    law("van der Waals", lambda t, v: R * t / (v - 4.27e-5) - 0.364 / v**2,
        (320, 600), (1.5e-4, 1e-3)),
    law("ring field", lambda q, x, a: K0 * q * x / (x**2 + a**2) ** 1.5,
        (1e-9, 5e-9), (0.05, 0.5), (0.1, 0.3)),
    # exp
    law("decay", lambda n, k, t: n * exp(-k * t), (100, 1000), (0.05, 0.5), (0, 10)),
    law("half-life", lambda n, t, h: n * exp(-0.693147 * t / h), (1e20, 1e21), (1, 30), (5, 20)),
    law("Arrhenius", lambda a, e, t: a * exp(-e / (R * t)), (1e9, 1e10), (4e4, 5e4), (400, 600)),
    law("barometric", lambda p, m, h, t: p * exp(-9.81 * m * h / (R * t)),
        (9e4, 1.1e5), (0.02, 0.045), (100, 9000), (220, 310)),
    law("charging", lambda v, t, r, c: v * (1 - exp(-t / (r * c))),
        (3, 12), (0.1, 5), (1e3, 5e3), (2e-4, 1e-3)),
    law("cooling", lambda a, b, t: a + (b - a) * exp(-0.07 * t), (10, 30), (60, 100), (0, 40)),
    law("logistic", lambda k, r, t: k / (1 + 9 * exp(-r * t)), (100, 500), (0.2, 1), (0, 10)),
    law("Gaussian", lambda x, s: exp(-(x**2) / (2 * s**2)) / (s * sqrt(2 * pi)), (-3, 3), (1, 3)),
    law("Planck", lambda f, t: 2 * H * f**3 / C**2 / (exp(H * f / (KB * t)) - 1),
        (5e13, 6e14), (3000, 6000)),
    law("Clausius-Clapeyron", lambda p, a, b: p * exp(-4890 * (1 / b - 1 / a)),
        (5e4, 1e5), (340, 380), (330, 390)),
    # log
    law("isothermal work", lambda n, t, a, b: R * n * t * log(b / a),
        (1, 5), (250, 500), (1, 5), (2, 10)),
    law("Nernst", lambda e, t, n, q: e - R * t * log(q) / (n * F),
        (0.2, 0.5), (280, 360), (1, 3), (0.01, 10)),
    law("buffer", lambda k, b, a: k + 0.434294 * log(b / a), (3, 6), (0.01, 1), (0.01, 1)),
    law("rocket", lambda u, m, f: u * log(1 + f / m), (2000, 4500), (1e3, 1e4), (5e3, 5e4)),
    law("sound level", lambda i: 4.34294 * log(1e12 * i), (1e-6, 1e-3)),
    law("coaxial capacitor", lambda s, a, b: 5.563e-11 * s / log(b / a),
        (1, 10), (1e-3, 2e-3), (4e-3, 1e-2)),
    # sin and cos
    law("range", lambda v, a, g: v**2 * sin(2 * a) / g, (5, 40), (0.1, 1.4), (3, 12)),
    law("Snell", lambda n, m, a: n * sin(a) / m, (1, 1.5), (1.5, 2.4), (0.1, 1.4)),
    law("Lorentz force", lambda v, b, a: QE * v * b * sin(a), (1e5, 1e6), (0.1, 2), (0, 3.1)),
    law("work in degrees", lambda f, d, a: f * d * cos(pi * a / 180), (10, 100), (1, 9), (0, 180)),
    law("Malus", lambda i, a: i * cos(a) ** 2, (1, 10), (0, 3.1)),
    law("oscillation", lambda a, w, t: a * sin(w * t), (0.5, 2), (1, 4), (0, 3)),
    law("damped wave", lambda a, t: a * exp(-0.3 * t) * cos(4 * t + 0.5), (1, 3), (0, 6)),
    law("slope", lambda m, u, a: 9.81 * m * (sin(a) - u * cos(a)), (1, 9), (0.1, 0.6), (0.2, 1.3)),
    law("cosine rule", lambda a, b, c: sqrt(a**2 + b**2 - 2 * a * b * cos(c)),
        (1, 5), (1, 5), (0.3, 2.8)),
    law("pendulum height", lambda m, s, a: 9.81 * m * s * (1 - cos(a)), (1, 5), (1, 3), (0, 2)),
    law("travelling wave", lambda a, x, t: a * sin(2 * x - 3 * t), (1, 3), (0, 3), (0, 2)),
    # Many inputs, narrow or whole-numbered ranges, and mixtures
    law("conduction", lambda k, a, h, c, d: k * a * (h - c) / d, *[(1, 5)] * 5),
    law("orbit change", lambda g, m, n, a, b: g * m * n * (1 / b - 1 / a), *[(1, 5)] * 5),
    law("dot product", lambda a, b, c, d, e, f: a * b + c * d + e * f, *[(1, 5)] * 6),
    law("speed in space", lambda m, u, v, w: m * (u**2 + v**2 + w**2) / 2, *[(1, 5)] * 4),
    law("Boltzmann", lambda n, m, g, x, k, t: n * exp(-m * g * x / (k * t)), *[(1, 3)] * 6),
    law("Doppler, any medium", lambda f, v, o, s: f * (v + o) / (v - s),
        (200, 800), (320, 350), (1, 40), (1, 40)),
    law("mixing", lambda m, c, t, n, d, u: (m * c * t + n * d * u) / (m * c + n * d),
        (1, 5), (1, 4), (300, 360), (1, 5), (1, 4), (270, 300)),
    law("elastic collision", lambda m, n, u, v: ((m - n) * u + 2 * n * v) / (m + n),
        (1, 5), (1, 5), (1, 5), (1, 5)),
    law("real gas", lambda n, t, v: n * R * t / (v - 0.04 * n) - 360 * n**2 / v**2,
        (1, 3), (280, 400), (0.5, 3)),
    law("inhibition", lambda v, s, k, i: v * s / (s + k * (1 + i / 2)), *[(1, 5)] * 4),
    law("relativistic momentum", lambda m, v, c: m * v / sqrt(1 - v**2 / c**2),
        (1, 5), (1, 2), (4, 10)),
    law("resonance", lambda f, w: f / sqrt((4 - w**2) ** 2 + w**2), (1, 5), (0.5, 4)),
    law("low-pass filter", lambda v, w, r, c: v / sqrt(1 + (w * r * c) ** 2),
        (1, 10), (100, 2000), (500, 2000), (5e-7, 2e-6)),
    law("diode", lambda s, v, t: s * (exp(QE * v / (KB * t)) - 1),
        (1e-12, 1e-11), (0.01, 0.1), (280, 330)),
    law("Fermi", lambda e, m, t: 1 / (exp((e - m) / t) + 1), (1, 5), (1, 5), (1, 3)),
    law("bell curve", lambda x, m, s: exp(-((x - m) ** 2) / (2 * s**2)) / s, *[(1, 3)] * 3),
    law("Maxwell", lambda v, t: 0.01 * v**2 * t**-1.5 * exp(-0.0017 * v**2 / t),
        (50, 1000), (200, 500)),
    law("Morse", lambda d, r: d * (1 - exp(-1.5 * (r - 1))) ** 2, (1, 5), (0.7, 3)),
    law("Antoine", lambda t: exp(18.3 - 3816 / (t - 46.1)), (290, 400)),
    law("falling with drag", lambda m, b, t: 9.81 * m * (1 - exp(-b * t / m)) / b,
        (1, 5), (0.5, 2), (0.1, 6)),
    law("compound growth", lambda p, r, n: p * (1 + r) ** n, (100, 900), (0.01, 0.2), (1, 15)),
    law("second order", lambda a, k, t: a / (1 + a * k * t), (0.1, 2), (0.1, 1), (0, 10)),
    law("mixing entropy", lambda n, x: -R * n * (x * log(x) + (1 - x) * log(1 - x)),
        (1, 5), (0.1, 0.65)),
    law("trajectory", lambda x, v, a: x * sin(a) / cos(a) - 4.905 * x**2 / (v * cos(a)) ** 2,
        (1, 20), (15, 30), (0.2, 0.9)),
    law("peak height", lambda v, a, g: v**2 * sin(a) ** 2 / (2 * g), (5, 30), (0.1, 1.5), (3, 12)),
    law("banked turn", lambda r, a: sqrt(9.81 * r * sin(a) / cos(a)), (20, 200), (0.1, 0.9)),
    law("phase", lambda a, w, t, p: a * cos(w * t + p), (1, 5), (1, 2), (0, 3), (0, 1.5)),
    law("interference", lambda a, b, d: a + b + 2 * sqrt(a * b) * cos(d), *[(1, 5)] * 3),
    law("free damping", lambda a, g, w, t: a * exp(-g * t) * cos(w * t),
        (1, 5), (0.1, 0.5), (1, 3), (0, 3)),
    law("quartic", lambda x: x**4 + x**3 + x**2 + x, (-1, 1)),
    law("virial", lambda t, v: R * t / v * (1 - 0.12 / v + 0.006 / v**2), (250, 500), (0.2, 2)),
    law("Compton", lambda w, a: w + 2.426e-12 * (1 - cos(a)), (1e-12, 1e-11), (0, 3.1)),
    law("weak acid", lambda k, c: (sqrt(k**2 + 4 * k * c) - k) / 2, (1e-3, 1e-2), (0.005, 0.1)),
]
# fmt: on
