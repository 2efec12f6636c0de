"""The tuned numbers of the default search. None of them is written to a model file.

Prices and margins are in deviance, −2 log likelihood. A share is of the effective sample size, and
so about that share of the squared error. `benchmarks/ablation.py` halves and doubles each number.
"""


class RowSettings:
    # Of more rows than this a sample is held, on which candidates are measured.
    pool = 100_000
    # The inputs are encoded and scaled on at most this many, and the climbs compared.
    table = 20_000
    # The most for each search. A smooth climb's time grows with rows times constants².
    splines = 40_000
    plain = 7500
    smooth = 2500
    front = 1000
    # No sample holds more values than this, unless it has under `smooth` rows.
    held_values = 4_000_000
    # Repeats are real where no more than this share of the distinct rows have distinct inputs.
    real_repeats = 0.98
    # Classes with less entropy than this, as when one has over nine tenths, count as fewer rows.
    ample_entropy = 0.3
    # A column with no more values than this holds levels, not measurements.
    few_values = 12
    # A column whose median lies so many of its widths from zero is measured from a round origin.
    remote = 8.0


class TimeSettings:
    """Shares of `max_time`."""

    # For laws and the front's plain formulas.
    early = 0.2
    # Kept back for choosing the model, or on many rows for refitting it too.
    choosing = 0.05
    refitting = 0.25


class ClimbSettings:
    # A smaller saving is not worth a step of a plain climb, or of a smooth one beside splines.
    least_share = 1e-3


class SmoothSettings:
    # Rows times scores times climbs, of which there are 2 to 6.
    row_budget = 900
    # The share of new terms that extend no other.
    fresh = 0.4
    # Added to a used input's chance, since inputs that matter interact; and to all together.
    favour = 0.15
    most_favour = 2.0
    # Priors. Coefficients are in standard deviations of the target, or on the scale of a link.
    coefficient_precision = 8.0
    linked_coefficient_precision = 0.5
    weight_precision = 0.5
    # So many of a sample's most promising new factors have their weights tuned.
    tuned_factors = 4
    steps = 4
    patience = 5
    # Beside spline climbs, which are quicker where many terms pay.
    most_constants = 40
    # A softened input levels off at so many standard deviations.
    soft_limit = 3.0
    # Up to this share of a column's cells are outliers, if so many of the others' ranges away.
    wild_share = 0.002
    wild_ranges = 4.0
    # Two measures are twins if one leaves under this share of the other's deviation.
    twin_gap = 0.03


class SplineSettings:
    # Each climb has its own quantiles and luck, which the average evens out.
    climbs = 3
    most_columns = 300
    # A generation's time grows with the square of the terms. Several classes share theirs.
    most = 400
    most_shared = 600
    most_factors = 5
    # A ramp spans so many of a column's bins, which end at the quantile `tail`.
    bins = 32
    widths = (1, 4, 16)
    tail = 0.002
    # Under `max_interaction`, more rows than this get twice the bins.
    fine_rows = 3000
    time_knots = 12
    # A factor of a date pays this on top: its many fields are idle on most tables.
    date_price = 8.0
    # Of more labels, a test for one pays for having been picked.
    few_labels = 8
    # One old term is a parent for every so many of `sample_size`. With these odds it loses a
    # factor, and with the same it has one's complement.
    neighbours_per_parent = 3
    parent_odds = 0.28
    scanned_columns = 32
    # Screening leaves out what other terms can do, so this share of the price is worth a look.
    least_promise = 0.3
    # A generation adds so many terms plus this share of the old ones, of `surplus` times as many.
    batch = 6
    growth = 0.3
    surplus = 2
    # A smaller saving is not worth a generation. It is added again for every `slow_count` terms.
    least_share = 5e-3
    slow_count = 150
    patience = 3
    steps = 2
    # Of a term of one factor, and of more. They are far below the evidence's, since the priors
    # shrink each coefficient and the climbs are averaged.
    prices = (3.0, 5.0)
    precision = 20.0
    class_precision = 1.0
    # The degrees of freedom that a chosen term takes from the residuals.
    freedom = 2.5
    # A term on this many rows has half of its own effect counted as noise.
    doubtful_rows = 8.0
    # Where inputs recur, new rows will too, so prices fall by this times the share that do.
    recurrence = 0.55
    # A term's optimism, as measured on held-back rows, is this times the logarithm of the
    # columns. Under the log loss it is a share of that.
    optimism = 4.0
    class_optimism = 0.5
    # And for each class past the second, times the log loss.
    rival_optimism = 1.8
    # A batch must save this share of its terms' optimism, or idle columns fill a climb with noise.
    least_optimism = 0.85


class AdditiveSettings:
    # Under `max_interaction`, so many climbs that start from an additive model join the splines.
    climbs = 3
    # It has about so many terms, at most so many in a column, and of few columns all the pairs.
    most = 200
    pieces = 12
    paired_columns = 8
    # Of the fit of its priors, whose early end keeps them near each other.
    rounds = 3
    # The usual variance of a block's kind counts as this share of one more coefficient.
    pooling = 0.5
    # A block with less of an effective coefficient is dropped.
    least_freedom = 0.1
    # For each of its effective coefficients, and the factor on that of a term that is added later.
    optimism = 1.5
    later_optimism = 2.0
    # The two kinds of climb err in different ways, so their average favours the better less.
    sharpness = 0.45


class BoostingSettings:
    # Nothing averages these terms, so chance must not pass.
    prices = (20.0, 26.0)
    generations = 6
    parents = 20
    # Of a new coefficient, and of the change to an old one whose term's largest value is 1.
    precisions = (0.1, 10.0)


class EffectSettings:
    # What the evidence must gain by a block of shrunken effects.
    price = 5.0
    # A table of labels pays more, since a file must then name them all.
    label_price = 8.0
    # The inputs that the effects are adjusted for, those with a curve, and with a slope by label.
    covariates = 30
    curves = 6
    slopes = 3
    # Unless the groups outnumber them so far, inputs that are constant within groups are tested.
    spare_groups = 12
    group_significance = 0.03
    # In standard errors, for such a slope to be tried.
    slope_evidence = 2.5
    # The columns of labels that may have slopes and trends of their own.
    panels = 3
    # The past has a line with so many pieces, and then ever more periods of at least so many rows.
    knots = 10
    first_periods = 16
    finer = 4
    most_periods = 1100
    period_rows = 3
    # The model keeps those of which there are at most so many. Finer ones show related rows.
    kept_periods = 100
    # Standard errors are clustered in so many stretches of time.
    clusters = 12
    # Labels are thin if their effects take this share of the rows, and the pilot is then boosted.
    thin = 0.05
    # That stops once a round saves less than this share of the variance.
    least_refinement = 0.15
    # A cycle may change its shape if the dates span it so many times.
    evolving_cycles = 5


class TrendSettings:
    """Lengths of time are shares of the dates' span."""

    # No formula has a step or a bend in time later than this.
    last_knot = 0.85
    # Where the trend wanders, a plain formula's weights fall by e over the first. It also sees a
    # forecast for the second, with the third as a share of the weight.
    recency = 0.5
    outlook = 0.15
    outlook_weight = 0.3
    # A rule's weights fall by e over these.
    slope_memories = (1 / 50, 1 / 16, 1 / 4, 1e9)
    level_memories = (1 / 200, 1 / 50, 1 / 12, 1 / 3, 1e9)
    # The rules are tried on so many periods, from this origin on, and up to this far ahead.
    periods = 200
    first_origin = 0.25
    origin_memory = 1.0
    horizons = (0.0, 0.03, 0.08, 0.2)
    # The weights at a horizon follow the errors up to so many times as far.
    reach = 1.5
    # A slope loses this share, times the root of what it leaves of the error of no slope.
    damping = 0.3
    # A sudden change by so many standard deviations of such changes is a shift of the level.
    shift = 6.5
    # Under a log link, a stretch of zeros counts as the mean level times e to minus this.
    depth = 3.0
    # The prior on a label's own slope, beside that on its level.
    slope_ridge = 0.02
    # A rule's weight is its squared error to minus this power.
    sharpness = 3.0


class EnsembleSettings:
    # With more scores than this there is time for one smooth climb, or past `most_scores` values
    # for none.
    many_formulas = 5
    most_scores = 60_000
    # With fewer rows than this for each column, splines only fit noise.
    wide_rows = 2.0
    # The ridge regression's votes for each smooth climb.
    ridge_votes = 0.8
    # Its cost grows with the cube of the lesser of rows and inputs, which this limits.
    ridge_side = 1000
    # Times the root of the observations: how strongly the average favours the better climbs.
    sharpness = 0.7
    # A climb with less of a vote would only lengthen the formula.
    negligible_vote = 0.2
    # Spline climbs differ mostly by luck, so this share of their differences counts.
    kinship = 0.15
    # How far a prediction may leave the target's range, as a share of it.
    overshoot = 0.1


class CriterionSettings:
    # A climbed formula with more constants is too long to read: it is no finalist, and keeps the
    # average's bound.
    short = 10
    # So does one with a product that was fitted to noise above this: it may run wild.
    clear = 0.1
    # What a model pays for not being plain.
    preference = 14.0
    # The average's price starts from minus this, and passes 0 at `few_rows`. Real tables seldom
    # follow one short formula, and on few rows the best of many looks far better than it is.
    averaging = 10.0
    few_rows = 500
    # The price of each function in a formula, as one of a few.
    form = 5.0
    # A term on related rows counts as several constants, and pays this for each further one.
    related = 8.0
    # Climbs differ most where they fit noise, so this share of what averaging gains is distrusted.
    diversity = 0.5
    # Below this share of the constant's error, smooth residuals count as few observations.
    resolution = 1e-3


class IntervalSettings:
    # The noise's size follows at most so many inputs, each with so many rows.
    inputs = 8
    rows_per_input = 15
    # The level at which χ² shows that the user's `sigma` is too small.
    disbelief = 0.01


class PlainSettings:
    # The limit in a fit without `max_length`.
    front_length = 25
    # Beside a trend or a calendar, each of those is at most this share of the next one's length.
    thinning = 0.7
    # The best of them at this further price for a unit of length stays too.
    sure_price = 4.0
    # A generation makes many moves, so a few tell that the climb has ended.
    patience = 4
    most_columns = 40
    # On fewer rows a term's effect cannot be told from an outlier's.
    support = 2.5
    length_price = 1.5
    # Moves rank by their saving over this power of the length that they add.
    thrift = 0.5
    # For each unit of clutter, such as one product of two factors. The share keeps a formula from
    # filling with such terms on a large table, where each would pay.
    clutter_price = 8.0
    clutter_share = 0.004
    # On this many rows, noisy ones are weighted down by the root of their variance; on fewer, more.
    even_rows = 400.0
    # Of the wrong link, for each power by which the noise grows with the target.
    link_clutter = 0.75
    # Times what leaving each row out adds to the deviance, since terms were chosen on these rows.
    wariness = 1.5
    # A formula is bounded if a far row takes it so many of the target's ranges away.
    wild_ranges = 15.0
    # The precision of a term's standard deviation, in that of the target.
    prior = 5.0
    # Widening it among classes is resisted as by so many more terms that came out as 0.
    prior_doubt = 3.0
    # A move looks at every factor of every column, times so many parents, in so many scores.
    parents = 24
    scanned_scores = 4
    # One of those is judged on the rows for every so many of `sample_size`, and a few are tuned.
    neighbours_per_entry = 3
    tried_moves = 2
    steps = 10
    # Among classes, a promise of more than this share is only rough, so more moves compete.
    rough_share = 0.03
    # A rebuilding drops up to so many terms, makes up to so many moves without their columns, and
    # then grows past the limit by this range of length.
    most_dropped = 4
    detours = 2
    overshoots = (3, 9)
    # What rounding a constant may add to the deviance, which is half a standard error.
    rounding_slack = 0.25


class LawSettings:
    """An error is a share of the target's standard deviation, and a price is in nats."""

    # Laws are searched on a few rows and inputs, and refitted on more.
    rows = 320
    inputs = 9
    final_rows = 4000
    offered = 4
    # The fewest on either side of a switch or a pole.
    side_rows = 12
    # Work is in counted microseconds. A formula with the error `near` earns the second. One whose
    # residuals show no noise earns `patience` times the least. A table of levels earns a share.
    least_work = 250_000
    near_work = 400_000
    most_work = 6_000_000
    patience = 4
    coarse_share = 0.005
    # Below the first error a fit is exact, and below the second a free number pays for its digits.
    # Below the third a law is near, and above the last a formula is of no interest.
    noiseless = 1e-6
    fine = 0.05
    near = 0.15
    useless = 0.9
    # A number seems simple by chance unless its relative error is below these: for a coefficient
    # of 1 or a power such as 2/3, and for another fraction or a multiple of π.
    telling = (0.03, 0.003)
    # Known to this share of the distance between such numbers, it snaps by evidence alone.
    striking = 1e-3
    # No law costs more than the first. One below the second may end the search.
    dearest = 110
    plain = 22
    # A wrong formula with many numbers can fit very closely, so choices take the data lightly, as
    # if there were only so many rows: what to edit next, what to add, and what the beam keeps.
    edit_prices = (30, 45, 22, 110, 36, 60)
    addition_tempers = (150, 20)
    beam_tempers = (2.0, 6.0, 20.0)
    # The most terms in a sparse regression, and in a dense one.
    terms = 8
    monomials = 130
    # With more terms than this, free powers can fit anything, slowly.
    loose_terms = 6
    # A sum of decays and peaks gains so many terms in turn, each tuned for so many steps.
    pursued_terms = 5
    pursuit_steps = 80
    # Between the rows a denominator may not come nearer to zero than this share of its least.
    pole_margin = 0.3
    # It may cross zero if, on each side, its log size correlates so far against the target's.
    blow_up = 0.3


class TemplateSettings:
    # Starts are tuned on so many rows, and screened on a third of them.
    rows = 600
    rows_per_constant = 8
    # For each of `sample_size`, so many starts are drawn and this share is briefly tuned.
    draws = 10
    tuned_share = 0.1
    brief_steps = 8
    finalists = 2
    long_steps = 60
    # Starts are tuned only if their outputs differ by this share of their residuals.
    distinct = 0.15
    # A wave of more than half a turn for each row is an alias, unless it fits so much better.
    alias_price = 20.0
    # It waits a generation for each constant that is not linear, within these limits.
    patience = (2, 6)
    # A polynomial stands in for an unknown function, until a law is found for it.
    most_degree = 5
    most_monomials = 21
    # Inside a wave, the polynomial is fitted to a few neighbouring rows, and then to ever more.
    growth = 1.5
    # Of each node of that law. A number costs the logarithm of the rows besides.
    node_price = 0.5


ROWS = RowSettings()
TIME = TimeSettings()
CLIMBS = ClimbSettings()
SMOOTH = SmoothSettings()
SPLINES = SplineSettings()
ADDITIVE = AdditiveSettings()
BOOSTING = BoostingSettings()
EFFECTS = EffectSettings()
TRENDS = TrendSettings()
ENSEMBLE = EnsembleSettings()
CRITERION = CriterionSettings()
INTERVALS = IntervalSettings()
PLAIN = PlainSettings()
LAWS = LawSettings()
TEMPLATES = TemplateSettings()
