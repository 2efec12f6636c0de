"""Geometric semantic genetic programming for DEAP.

The names below are the whole public surface. Each loads its module on first use, so that a
toolbox run never pays for sympy, pandas, scikit-learn or matplotlib.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_MODULES: dict[str, list[str]] = {
    "_estimators.paper": ["SLMClassifier", "SLMRegressor", "SSHCClassifier", "SSHCRegressor"],
    "_estimators.semantic": ["SemanticClassifier", "SemanticRegressor"],
    "_evolution.algorithms": ["slm", "sshc"],
    "_evolution.individual": ["SemanticTree"],
    "_evolution.neighborhood": ["Neighborhood"],
    "_evolution.operators": ["cxGeometric", "evalErrors", "evalRMSE", "mutDeflate", "mutGeometric"],
    "_evolution.psets": ["genHalfAndHalf", "make_pset"],
    "_evolution.samplers": ["sampleNeurons", "sampleTrees"],
    "_evolution.space": ["SemanticSpace"],
    "_evolution.stopping": ["EDV", "TIE", "Patience", "TargetError", "TimeLimit", "ValidationStop"],
    "_export.c_code": ["to_c"],
    "_export.excel": ["to_excel"],
    "_export.formula": ["simplify", "to_sympy"],
    "_export.latex": ["to_latex"],
    "_export.python_code": ["to_python"],
    "_search.sampler": ["Stagnation", "sampleTerms"],
    "_tools.storage.checkpoint": ["Checkpoint"],
    "_tools.storage.files": ["load", "save"],
    "_tools.storage.schema": ["ModelFileError"],
    "_tools.datasets": ["list_datasets", "load_dataset"],
    "_tools.experiments.runner": ["run_experiment"],
    "_tools.experiments.statistics": ["compare_estimators", "summarize_experiment"],
    "_tools.plots": ["plot_front", "plot_history", "plot_predictions"],
    "_tools.shorten": ["shorten"],
    "_tools.tables": ["TableError", "read_table"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
