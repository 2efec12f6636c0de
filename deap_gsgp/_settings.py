"""The default search's tuned numbers. None of them is written to a model file."""

from dataclasses import dataclass
from typing import NamedTuple

from ._fit.tuner import Schedule
from ._search.laws.law_settings import LawSettings

# A climb's constants are all near 1 and have priors, and a rough optimum is enough.
_FOR_CLIMBS = Schedule(10.0, least_promise=0.2, least_fall=0.2, failure_cost=0.25)
_FOR_FACTORS = Schedule(5.0, least_fall=0.2)
# A plain formula's have any size, and a few steps tell whether a move pays.
_FOR_PLAIN = Schedule(1e-4, 0.0, 30.0, 30.0, True, 0.3, least_fall=0.5, failure_cost=0.5)
_FOR_PATCHES = Schedule(0.7, 0.0, 4.0, 5.0, True, 0.3, least_fall=1.0, failure_cost=0.2)


class Effort(NamedTuple):
    """How hard a plain climb works."""

    #: The most rows that choose its terms.
    rows: int
    #: The further drafts by which two links are told apart.
    rematches: int


class PlainSettings(NamedTuple):
    """A share is of the `stake_of` the rows, and so about that share of the squared error."""

    # --- Effort. A fit without `max_length` spends less, to put plain formulas on its front. ---
    full_effort: Effort = Effort(rows=7500, rematches=2)
    front_effort: Effort = Effort(rows=1000, rematches=0)
    front_length: int = 25
    front_generations: int = 1
    # Beside an exact law, only shorter formulas are of use.
    length_beside_law: int = 8
    # A generation makes many moves, so fewer of them tell that the climb has ended.
    patience: int = 5
    # A smaller saving is not worth a generation.
    least_share: float = 1e-3
    # A short formula is soon rebuilt, so a generation does that several times.
    short_limit: int = 12
    rebuildings: int = 3
    # Links whose drafts differ by more than this share are not tried again.
    close_links: float = 0.25

    # --- Columns ---
    most_columns: int = 40
    # A factor rests on so many observations, plus this much of the root of them all.
    support: float = 5.0
    root_support: float = 0.5
    # A column whose median lies so many of its widths from zero is measured from a round origin.
    remote: float = 12.0
    # The least ratio of a column's high values to its low ones that suits a logarithm or a power.
    least_ratio: float = 1.5

    # --- The price of a formula ---
    # For each unit of length. It rises by the logarithm of the columns over `few_columns`.
    length_price: float = 1.5
    few_columns: int = 12
    # For each unit of clutter, such as one product of two factors. The share keeps a formula from
    # filling with such terms on a large table, where each would pay.
    clutter_price: float = 8.0
    clutter_share: float = 0.004
    class_clutter_share: float = 0.002
    # The clutter of an exponential, of a floor that is needed, and of leaving out the exponential
    # for each power by which the noise grows with the target: then effects tend to multiply too.
    exponential_clutter: float = 0.7
    floor_clutter: float = 0.3
    additive_clutter: float = 0.8
    # The clutter of each label in a test, times the logarithm of a third of its column's labels.
    label_clutter: float = 0.1
    # Times what leaving each row out adds to the deviance, since terms were chosen on these rows.
    wariness: float = 1.5
    # For a step that rests on rows of twice the usual variance.
    noise_price: float = 8.0
    # On this many rows, noisy ones are counted down by the root of their variance; on fewer, by
    # more. That steadies the fit, but on many rows it would only bias it.
    even_rows: float = 400.0
    # It is not done for a short member of the front that costs this share more than the best.
    rough_fit: float = 0.3
    # How many new rows each far row stands for.
    far_chance: float = 0.004
    # The precision of a term's spread, in that of the target or in `score_spread`, and the share
    # that is added to it so that no two huge terms cancel.
    prior: float = 5.0
    cancelling: float = 2e-4
    score_spread: float = 3.0

    # --- Moves ---
    # Each looks at every factor of every column, times so many levers, in so many classes' scores.
    levers: int = 8
    scanned_scores: int = 4
    # One entry is judged on the rows for every so many of `sample_size`, and at most so many
    # kinds of factor for one lever and column.
    neighbours_per_entry: int = 5
    rival_kinds: int = 2
    # Moves rank by their saving over this power of the length that they add, which counts as at
    # least `least_added`.
    thrift: float = 0.5
    least_added: float = 0.7
    tried_moves: int = 2
    # Among classes, a promise of more than this share is only rough, so several moves compete.
    rough_share: float = 0.03
    rough_moves: int = 4
    # Tuning ends after so many steps, or one that saves less than this share.
    steps: int = 10
    tuning_share: float = 5e-4
    schedule: Schedule = _FOR_PLAIN
    # A rebuilding drops up to so many terms, and then grows past the limit by this range of length.
    most_dropped: int = 4
    # So many moves at most then shun the dropped terms' columns, or those would only come back.
    detours: int = 2
    overshoots: tuple[int, int] = (3, 9)

    # --- Laws ---
    # A law has no guards and no round numbers. An inexact one is offered by length only with at
    # most so many constants, and this share of the best plain formula's error.
    law_constants: int = 4
    law_lead: float = 0.8

    # --- Rounding ---
    # What a constant may add to the deviance, which is half a standard error, or else this share.
    rounding_slack: float = 0.25
    rounding_share: float = 2e-4
    threshold_slack: float = 1.0
    # Newton steps on all the rows, where there are more than a sample holds.
    final_steps: int = 2
    # An intercept that saves less is left out.
    least_intercept: float = 2.0


class PatchSettings(NamedTuple):
    # --- The line-up. Each climb has its own quantiles and luck, which the average evens out. ---
    climbs: int = 3
    votes: float = 1.0
    rows: int = 40_000
    most_columns: int = 300
    # A step's time grows with the square of the patches.
    most: int = 400
    most_shared: int = 600

    # --- Factors. A rise spans so many of a column's bins, which end at the quantile `tail`. ---
    bins: int = 32
    widths: tuple[int, ...] = (1, 4, 16)
    tail: float = 0.002
    # Where ties leave few quantiles, up to so many of the distinct values are knots.
    tied_bins: int = 96
    most_factors: int = 5
    # A column with more labels may also enter as one table of their effects.
    few_labels: int = 8
    label_crowding: float = 2.0

    # --- A generation ---
    # One old patch lends a lever for every so many of `sample_size`: with these odds it lacks a
    # factor, or has the opposite of one.
    neighbours_per_lever: int = 3
    lever_odds: tuple[float, float] = (0.25, 0.3)
    scanned_columns: int = 32
    per_lever: int = 2
    # The rough gain leaves out what other patches can do, so this share of the price is hopeful.
    least_promise: float = 0.3
    # It adds so many patches plus this share of the old ones, from a list so many times as long.
    batch: int = 6
    growth: float = 0.3
    shortlist: int = 2
    # A smaller saving is not worth a generation; the share is of the observations, and
    # is added again for every so many patches, since they make a generation slow.
    least_saving: float = 1.0
    slow_count: int = 150
    patience: int = 3
    least_share: float = 5e-3
    class_least_share: float = 2e-3
    steps: int = 2
    rounds: int = 4
    schedule: Schedule = _FOR_PATCHES

    # --- Prices, for a patch of one factor and of more. They are far below the evidence's, since
    # the priors shrink each step and the climbs are averaged. ---
    prices: tuple[float, float] = (3.0, 5.0)
    class_prices: tuple[float, float] = (2.5, 7.0)
    # Among many columns the best looks better by chance: times the logarithm of theirs over a few.
    crowding: float = 2.0
    few_columns: int = 12
    # For each class past the second.
    class_price: float = 0.8
    # The degrees of freedom that a chosen patch takes from the residuals.
    freedom: float = 2.5
    # A patch on this many rows has half of its own effect counted as noise.
    doubtful_rows: float = 8.0
    # Where inputs recur, new rows will too, so prices fall by this times the share that do.
    recurrence: float = 0.55
    precision: float = 20.0
    class_precision: float = 1.0
    # What the average charges for each patch, as measured on held-back rows: so much, plus so much
    # times the logarithm of the columns. Classes pay a share of that.
    optimism: tuple[float, float] = (1.0, 3.5)
    label_optimism: float = 2.0
    class_optimism: float = 0.5
    # For each class past the second: more at a higher log loss, where more of them are in doubt.
    rival_optimism: tuple[float, float] = (0.6, 2.5)

    # --- Settling on all rows. Nothing averages these patches, so chance must not pass. ---
    mending_prices: tuple[float, float] = (20.0, 26.0)
    mending_generations: int = 6
    mending_levers: int = 20
    mending_precision: float = 0.1
    # Of the change to an old step, for a term whose largest value is 1.
    settling_precision: float = 10.0
    settling_steps: int = 2


_PLAIN, _PATCHES, _LAWS = PlainSettings(), PatchSettings(), LawSettings()


@dataclass(frozen=True, eq=False)
class Settings:
    """Costs, prices and margins are in deviance: −2 log likelihood."""

    # --- Rows ---
    # Of more rows than this a sample is held, on which candidates are measured.
    pool_rows: int = 100_000
    # The inputs are encoded and scaled on at most this many, and the climbs compared.
    table_rows: int = 20_000
    # A smooth climb's time grows with rows times constants², and its few constants need few rows.
    climb_rows: int = 2500
    ridge_rows: int = 10_000
    mending_rows: int = 30_000
    # No sample holds more values than this, unless it has under `climb_rows` rows.
    held_values: int = 4_000_000
    # Repeats are real where no more than this share of the distinct rows have distinct inputs.
    real_repeats: float = 0.98
    # Classes with less entropy than this, as when one has over nine tenths, count as fewer rows.
    ample_entropy: float = 0.3
    # A mean deviance below this share of the target's variance counts as no error.
    exact: float = 1e-8
    # Where no input has more values than this, rows must coincide, so repeats are real.
    few_values: int = 12

    # --- Drawing a neighbour. The odds of each kind of factor are in its row of the table. ---
    plain_odds: float = 1.0
    summand_odds: float = 1.0
    # The share of new terms that extend no other.
    fresh: float = 0.4
    # The share of summands that multiply one of their factor's inputs by another.
    product_summands: float = 0.3
    # Added to an input's chance for each of its first uses, since inputs that matter interact.
    favour: float = 0.15
    favoured_uses: int = 3
    # In all, so that a third of the draws still reach any input.
    most_favour: float = 2.0

    # --- Priors. Steps are in standard deviations of the target, or on the scale of a link. ---
    step_precision: float = 8.0
    linked_step_precision: float = 0.5
    weight_precision: float = 0.25
    bias_precision: float = 0.1
    intercept_precision: float = 1e-6
    # Inputs are named from an urn that starts with this many balls, so a used input is cheaper.
    urn: float = 3.0

    # --- Judging a neighbour ---
    # So many of a sample's most promising new factors have their weights tuned, this many steps.
    tuned_factors: int = 4
    factor_steps: int = 4
    factor_schedule: Schedule = _FOR_FACTORS
    # A change that rests on fewer rows only fits their noise.
    fewest_rows: float = 4.0
    # The linear view is only a guess, so a move that misses by this much is still tried in full.
    benefit_of_doubt: float = 2.0
    # Likewise for a removal.
    doubtful_removal: float = 4.0
    # A smaller saving is not worth a generation.
    least_saving: float = 0.1
    # Steps on all constants after a move. A long model takes half, spread over more generations.
    steps: int = 4
    long_model: int = 50
    schedule: Schedule = _FOR_CLIMBS
    # A model stops growing here: a step's time grows with the square of its constants.
    most_constants: int = 128
    # Beside climbs over patches, which are quicker where many terms pay.
    modest_constants: int = 40
    modest_share: float = 1e-3
    # There the polynomial climb only has to find short formulas.
    polynomial_constants: int = 14
    # In nodes: a long model from another climber is not charged for all of its own.
    dearest_base: int = 10

    # --- The line-up of climbs ---
    most_climbs: int = 8
    fewest_climbs: int = 3
    # On more rows than this, one fewer.
    ample_rows: int = 1000
    # Beside patches a smooth climb waits less: the least, and one more for every few columns.
    patience: int = 8
    least_patience: int = 4
    columns_per_wait: int = 4
    # Rows times formulas times climbs: more rows need less averaging.
    row_budget: int = 900
    # The same where the loss fixes the noise, since a label says less than a measurement.
    label_budget: int = 4000
    # Every second climb sees an input that has outliers level off at so many standard deviations,
    # so that a product which runs wild on an extreme row does not do so in all of them.
    soft_limit: float = 3.0
    # Up to this share of a column's cells are wild, if they lie so many of the others' ranges away.
    wild_share: float = 0.002
    wild_ranges: float = 4.0
    # Two measures are twins if one leaves under this share of the other's deviation.
    twin_gap: float = 0.03
    twin_columns: int = 100
    # With more formulas than this, one climb is all that there is time for.
    many_formulas: int = 5
    # Nor is there time for that one, if rows times formulas are more than this.
    most_scores: int = 60_000
    # With fewer rows than this for each input, chance decides which inputs a climb finds, so more
    # climbs pay, each on its own share of the rows: as many as a budget of inputs allows.
    wide_rows: float = 2.0
    wide_climbs: int = 16
    wide_budget: int = 16_000
    wide_share: float = 0.8
    # The ridge regression's votes for each climb over terms. They grow with the inputs for each
    # row, up to `widest`.
    ridge_votes: float = 0.8
    widest: float = 2.5
    # The most rows and inputs that may both be large: its cost grows with the cube of the lesser.
    ridge_side: int = 1000
    # The most inputs on a large table.
    ridge_inputs: int = 300
    least_ridge_saving: float = 0.5

    # Under `max_time`, laws and the front's plain formulas may take this share of it.
    early_share: float = 0.2
    # These shares are kept back: for choosing the model, or on many rows for settling it too.
    choosing_share: float = 0.05
    settling_share: float = 0.25

    # --- The average ---
    # Times the root of the observations: how strongly it favours the better climbs.
    sharpness: float = 0.7
    # A climb left with less of a vote would only lengthen the formula. If that is the first of
    # its family, smooth or over patches, the others are not run.
    negligible_vote: float = 0.2
    # Climbs over patches differ mostly by luck, so this share of their differences counts.
    kinship: float = 0.15
    # How far a prediction may leave the target's range, as a share of it.
    overshoot: float = 0.1
    # And by what its steepest trend would add over so many further ranges of that input.
    trend_ranges: float = 1.0

    # --- The front and the choice of the model ---
    # The most stages that a climb of several formulas gives to the front.
    front_stages: int = 12
    # A formula with more constants is too long to read, and keeps the average's bound.
    short: int = 10
    # So does one with a product that was fitted to noise above this: it may run wild.
    clear: float = 0.1
    # A short formula replaces the average even if it costs this much more: two standard errors.
    preference: float = 4.0
    # But not if its error, with its price, is more than so many times the average's.
    furthest_behind: float = 1.5
    # A law that leaves only noise is let off this much, which covers the rounding of its numbers.
    rounding: float = 2.0
    # Errors count as noise in full from this share of the constant's.
    noisy: float = 0.2
    # In such noise a law pays for being the best of many forms: about a dozen that really differ.
    form: float = 5.0
    # Times constants² / observations: on a few noisy rows an average predicts better.
    scarcity: float = 40.0
    # For that reason a noisy formula also forgoes this much of the preference for each constant.
    caution: float = 2.0

    plain: PlainSettings = _PLAIN
    patches: PatchSettings = _PATCHES
    laws: LawSettings = _LAWS

    def held_rows(self, wanted: int, width: int) -> int:
        return min(wanted, max(self.held_values // width, self.climb_rows))


SETTINGS = Settings()
