"""The one way into the searches of `SemanticRegressor` and `SemanticClassifier`."""

from dataclasses import replace

from .._data.training import TrainingData
from .baseline.fitting import BaselineFit
from .baseline.preparing import without_proxies, without_stray_dates
from .choosing import Configuration
from .default import DefaultSearch
from .fingerprint import fingerprint_of
from .plain_search import PlainSearch
from .running import Plan, Search, WarmStartError
from .templates.template_search import TemplateSearch
from .wild_targets import without_wild_targets


def _is_as_before(data: TrainingData, plan: Plan) -> bool:
    """A fit from a file of format 2 goes on with its rows and columns as they were."""
    return plan.earlier is not None and plan.earlier.fingerprint == fingerprint_of(data)


def search_for(data: TrainingData, plan: Plan, configuration: Configuration) -> Search:
    is_free = configuration.template is None and configuration.start is None
    if is_free and not _is_as_before(data, plan):
        data = without_proxies(without_stray_dates(data), data.constraints.directions)
    if data.loss.has_corner and not _is_as_before(data, plan):
        data, hints = without_wild_targets(data)
        configuration = replace(configuration, hints=hints)
    effects = BaselineFit(data, configuration.functions)
    data.findings = effects.findings()
    if configuration.template is not None:
        return TemplateSearch(data, plan, configuration)
    if data.constraints.directions and len(data.frame.offsets) > 1:
        raise ValueError("monotonic_cst needs a regression or two classes: several have no order.")
    if data.constraints and configuration.start is not None:
        name = data.constraints.name
        raise ValueError(f"{name} cannot vouch for the form of start: give only one of them.")
    # A fit goes on as it began: a copy from `at_length` still holds the accurate climbs.
    has_length = configuration.max_length is not None
    is_plain = plan.earlier.ensemble is None if plan.earlier else has_length
    if is_plain and not has_length:
        raise WarmStartError(
            "This fit began with max_length or a template, so warm_start needs that too. Set "
            "warm_start=False to fit afresh."
        )
    return (PlainSearch if is_plain else DefaultSearch)(effects, plan, configuration)
