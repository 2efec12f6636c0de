"""The tuned numbers of the default search. None of them is written to a model file."""


class RowSettings:
    pool = 100_000
    table = 20_000
    smooth = 2500
    splines = 40_000
    ridge = 10_000
    plain = 7500
    front = 1000
    residuals = 3000
    held_values = 4_000_000
    real_repeats = 0.98
    ample_entropy = 0.3
    few_values = 12


class TimeSettings:
    early = 0.2
    choosing = 0.05
    refitting = 0.25


class SmoothSettings:
    plain_odds = 1.0
    summand_odds = 1.0
    fresh = 0.4
    product_summands = 0.3
    favour = 0.15
    favoured_uses = 3
    most_favour = 2.0
    coefficient_precision = 8.0
    linked_coefficient_precision = 0.5
    weight_precision = 0.25
    bias_precision = 0.1
    urn = 3.0
    tuned_factors = 4
    fewest_rows = 4.0
    benefit_of_doubt = 2.0
    doubtful_removal = 4.0
    steps = 4
    long_model = 50
    most_constants = 128
    modest_constants = 40
    modest_share = 1e-3
    polynomial_constants = 14
    dearest_base = 10
    patience = 8
    least_patience = 4
    columns_per_wait = 4
    soft_limit = 3.0
    wild_share = 0.002
    wild_ranges = 4.0
    twin_gap = 0.03
    twin_columns = 100


class SplineSettings:
    climbs = 3
    most_columns = 300
    most = 400
    most_shared = 600
    bins = 32
    widths = (1, 4, 16)
    tail = 0.002
    most_factors = 5
    few_labels = 8
    neighbours_per_parent = 3
    parent_odds = (0.25, 0.3)
    scanned_columns = 32
    per_parent = 2
    least_promise = 0.3
    batch = 6
    growth = 0.3
    shortlist = 2
    slow_count = 150
    patience = 3
    least_share = 5e-3
    class_least_share = 2e-3
    steps = 2
    prices = (3.0, 5.0)
    class_prices = (2.5, 7.0)
    crowding = 2.0
    few_columns = 12
    class_price = 0.8
    freedom = 2.5
    doubtful_rows = 8.0
    recurrence = 0.55
    precision = 20.0
    class_precision = 1.0
    optimism = (1.0, 3.5)
    label_optimism = 2.0
    class_optimism = 0.5
    rival_optimism = (0.6, 2.5)


class BoostingSettings:
    prices = (20.0, 26.0)
    generations = 6
    parents = 20
    precisions = (0.1, 10.0)


class EnsembleSettings:
    many_formulas = 5
    most_scores = 60_000
    wide_rows = 2.0
    ridge_votes = 0.8
    widest = 2.5
    ridge_side = 1000
    ridge_inputs = 300
    sharpness = 0.7
    negligible_vote = 0.2
    kinship = 0.15
    overshoot = 0.1


class CriterionSettings:
    short = 10
    clear = 0.1
    preference = 4.0
    furthest_behind = 1.5
    rounding = 2.0
    noisy = 0.2
    form = 5.0
    scarcity = 40.0
    caution = 2.0
    law_constants = 4
    law_lead = 0.8


class IntervalSettings:
    inputs = 8
    seen_inputs = 200
    rows_per_input = 15
    disbelief = 0.01


class PlainSettings:
    rematches = 2
    front_length = 25
    patience = 5
    least_share = 1e-3
    short_limit = 12
    rebuildings = 3
    close_links = 0.25
    most_columns = 40
    support = 5.0
    root_support = 0.5
    remote = 12.0
    least_ratio = 1.5
    length_price = 1.5
    few_columns = 12
    clutter_price = 8.0
    clutter_share = 0.004
    class_clutter_share = 0.002
    exponential_clutter = 0.7
    floor_clutter = 0.3
    additive_clutter = 0.8
    label_clutter = 0.1
    wariness = 1.5
    noise_price = 8.0
    even_rows = 400.0
    rough_fit = 0.3
    far_chance = 0.004
    prior = 5.0
    cancelling = 2e-4
    score_spread = 3.0
    parents = 8
    scanned_scores = 4
    neighbours_per_entry = 5
    rival_kinds = 2
    thrift = 0.5
    least_added = 0.7
    tried_moves = 2
    rough_share = 0.03
    rough_moves = 4
    steps = 10
    tuning_share = 5e-4
    most_dropped = 4
    detours = 2
    overshoots = (3, 9)
    rounding_slack = 0.25
    rounding_share = 2e-4
    threshold_slack = 1.0


class LawSettings:
    rows = 320
    inputs = 9
    refining_rows = 1200
    final_rows = 4000
    offered = 4
    side_rows = 12
    near_work = 400_000
    most_work = 6_000_000
    ample_rows = 20
    coarse_share = 0.005
    few_levels = 7
    experiment_work = 1_000_000
    independent = 0.03
    decades = 300.0
    curve_work = 150_000
    work_within = 300_000
    noiseless = 1e-6
    near = 0.15
    useless = 0.9
    fine = 0.05
    most_relief = 3.5
    telling = (0.03, 0.003)
    striking = 1e-3
    rough_rows = 100
    dearest = 110
    plain = 22
    edit_prices = (30, 45, 22, 110, 36, 60)
    addition_tempers = (150, 20)
    beam_tempers = (2.0, 6.0, 20.0)
    terms = 8
    crowd = 120
    pursued_terms = 5
    pursuit_steps = 80
    monomials = 130
    loose_terms = 6
    dust = 1e-8
    leverage = 0.9
    pole_margin = 0.3
    blow_up = 0.3


class TemplateSettings:
    screened_rows = 200
    tuned_rows = 600
    rows_per_constant = 8
    draws = 10
    tuned_share = 0.1
    distinct = 0.15
    runs = (1, 2, 3)
    alias_price = 20.0
    brief_steps = 8
    finalists = 2
    long_steps = 60
    patience = (2, 6)
    most_degree = 5
    most_monomials = 21
    skew = 5.0
    faint = 0.1
    centres = 3
    growth = 1.5
    node_price = 0.5
    rounds = 2


ROWS, TIME, SMOOTH, SPLINES = RowSettings(), TimeSettings(), SmoothSettings(), SplineSettings()
BOOSTING, ENSEMBLE, CRITERION = BoostingSettings(), EnsembleSettings(), CriterionSettings()
INTERVALS, PLAIN, LAWS, TEMPLATES = (
    IntervalSettings(),
    PlainSettings(),
    LawSettings(),
    TemplateSettings(),
)
