"""The tuned numbers of the search for a template's constants."""

from typing import NamedTuple

from ..._fit.tuner import Schedule


class TemplateSettings(NamedTuple):
    """Margins are in deviance."""

    # --- Rows. Starts are screened on the fewest, tuned on more, and the best is settled on all.
    screened_rows: int = 200
    tuned_rows: int = 600
    polished_rows: int = 10_000
    rows_per_constant: int = 8

    # --- Starts. For each of `sample_size`, so many are drawn and this share is briefly tuned. ---
    draws: int = 10
    tuned_share: float = 0.1
    # A screening holds at most so many values.
    screened_values: int = 3_000_000
    # Starts are tuned only if their outputs differ by this share of what they miss.
    distinct: float = 0.15
    # A generation draws all the constants anew, and then runs of so many beside the others.
    runs: tuple[int, ...] = (1, 2, 3)
    # A wave of more than half a turn for each row is an alias of a slower one, unless it fits
    # better by this much.
    alias_price: float = 20.0

    # --- Tuning. Constants have any size and lie along curved valleys. ---
    brief_steps: int = 8
    finalists: int = 2
    long_steps: int = 60
    schedule: Schedule = Schedule(1e-5, 1e-2, 10.0, 10.0, True, 1e-4, failure_cost=0.5)
    last_schedule: Schedule = Schedule(1e-6, 0.0, 10.0, 10.0, True, 1e-12, failure_cost=0.5)
    last_steps: int = 100
    # A step on all the rows is a pass over them.
    passes: int = 6
    pass_schedule: Schedule = Schedule(1e-2, 0.0, 10.0, 10.0, True, 1e-4)

    # --- Ending ---
    least_saving: float = 0.01
    # The share of `max_time` that is kept for the last tuning.
    reserve: float = 0.2
    # It waits a generation for each constant that is not linear, within these limits.
    patience: tuple[int, int] = (2, 6)
    # Errors below this share of the target's size leave nothing to search for.
    exact: float = 1e-10

    # --- Unknown functions. A polynomial stands in for each, until a law is found for it. ---
    most_degree: int = 5
    most_monomials: int = 21
    # A positive argument whose greatest value is so many medians enters by its logarithm.
    skew: float = 5.0
    # A row with less than this share of the median weight implies a wild value, and is left out.
    faint: float = 0.1
    # Inside a wave, the polynomial is fitted to a few neighbouring rows, and then to ever more.
    centres: int = 3
    growth: float = 1.5
    # The price of each node of a law. A number costs the logarithm of the rows besides.
    node_price: float = 0.5
    rounds: int = 2
    # A number so near to a multiple of a half is tried at that.
    near: float = 0.02


TEMPLATES = TemplateSettings()
