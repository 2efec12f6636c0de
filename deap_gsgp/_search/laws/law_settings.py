"""The tuned numbers of the search for laws."""

from dataclasses import dataclass, replace

from ..._fit.tuner import Schedule

# A law's constants have any size, lie along curved valleys, and may have to be right to the last
# digit.
_SCHEDULE = Schedule(1e-7, 1e-6, 20.0, 20.0, is_relative=True, least_promise=0.08, rebound=1e-5)


@dataclass(frozen=True)
class LawSettings:
    """An error is a share of the target's standard deviation, and a price is in nats."""

    # --- Rows. Laws are searched on a few rows and inputs, and settled on more. ---
    rows: int = 320
    inputs: int = 9
    refining_rows: int = 1200
    settling_rows: int = 4000
    settling_values: int = 200_000
    fewest_rows: int = 4
    offered: int = 4
    side_rows: int = 12  # the fewest on either side of a switch

    # --- Effort, in counted microseconds ---
    # A formula with the error `near` earns the first, and a closer one more, up to the second.
    near_work: float = 400_000
    most_work: float = 6_000_000
    # Fewer rows than this can bear only short formulas, and earn less in proportion.
    ample_rows: int = 20
    # Only this share is earned where over a third of the inputs have no more levels than this.
    coarse_share: float = 0.005
    few_levels: int = 7
    # At least this goes to one or two inputs, and to inputs whose squared correlations are small.
    experiment_work: float = 1_000_000
    independent: float = 0.03
    # And three times as much, if the sizes of the target's ninth and first deciles differ so much.
    decades: float = 300.0
    # One or two inputs get only this, if a rough formula leaves nothing but noise.
    curve_work: float = 150_000
    # For each input of a smaller problem within the search.
    work_within: float = 300_000
    schedule: Schedule = _SCHEDULE

    # --- Errors ---
    # Below the first error a fit is only rounded, below the second a law is near, and above the
    # third a formula is of no interest.
    noiseless: float = 1e-6
    worst_exact: float = 100.0  # times `noiseless`, for any one row
    near: float = 0.15
    useless: float = 0.9
    # In a fit closer than this a free number needs more digits, and pays for them.
    fine: float = 0.05
    # A few noisy rows fix it to fewer digits, which saves it up to so many nats.
    most_relief: float = 3.5

    # --- Snapping. A coefficient's standard error is relative. ---
    # A number seems simple by chance unless its standard error is below these: for a coefficient
    # of 1 or a power such as 2/3, and for another fraction or a multiple of π.
    telling: tuple[float, float] = (0.03, 0.003)
    # Known to this share of the gap between such numbers, it snaps by evidence alone.
    striking: float = 1e-3

    # --- Forms ---
    # A law has no bound, so a rough one must be a polynomial that rests on this many rows.
    rough_rows: int = 100
    dearest: float = 110
    # A formula below this price ends the search if it leaves only noise and no edit improves it.
    plain: float = 22
    # A wrong formula with many numbers can fit very closely, so choices take the data lightly, as
    # if there were only so many rows: what to edit next, what to add, and what the beam keeps.
    edit_prices: tuple[float, ...] = (30, 45, 22, 110, 36, 60)
    addition_tempers: tuple[float, float] = (150, 20)
    beam_tempers: tuple[float, ...] = (2.0, 6.0, 20.0)
    # The most terms in a regression, and how many an elimination starts from.
    terms: int = 8
    crowd: int = 120
    # A sum of decays and peaks gains so many terms in turn, each tuned for so many steps.
    pursued_terms: int = 5
    pursuit_steps: int = 80
    # The most monomials in the polynomial that bounds the noise.
    monomials: int = 130
    # With more terms than this, free powers can fit anything, slowly.
    loose_terms: int = 6
    # In an exact fit, a term's share or a power's distance from a simple one is rounding below it.
    dust: float = 1e-8
    # A row with this leverage may be all that a part of the formula rests on.
    leverage: float = 0.9
    # Between the rows a denominator may not come nearer to zero than this share of its least.
    pole_margin: float = 0.3
    # It may cross zero if, on each side, its log size correlates so far against the target's.
    blow_up: float = 0.3

    def hurried(self) -> "LawSettings":
        """For one of many refits, which has time only for the laws that are easy to find."""
        return replace(self, most_work=self.curve_work, experiment_work=0.0)
