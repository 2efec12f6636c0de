"""An estimator's constructor arguments as JSON."""

import dataclasses
import warnings
from collections.abc import Mapping, Set
from typing import Any

import numpy as np

import deap_gsgp

from .._climb.stopping import Criterion, rule_name
from .schema import ModelFileError, require
from .sympy_tokens import read_formula, write_formula


@dataclasses.dataclass(frozen=True)
class UnsavedRule:
    """Stands for a user's own stopping rule, whose code a file cannot hold."""

    name: str

    def __call__(self, neighborhood: Any) -> bool:
        raise self._missing()

    def __deepcopy__(self, memo: dict[int, Any]) -> "UnsavedRule":
        raise self._missing()  # fit copies its rules before it climbs

    def _missing(self) -> ValueError:
        return ValueError(
            f"The stopping rule {self.name!r} is your own code, which a model file does not hold: "
            "pass it again with set_params(stop=...)."
        )


def write_setting(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple | np.ndarray | Set):
        return {"tuple" if isinstance(value, tuple) else "list": [*map(write_setting, value)]}
    if isinstance(value, Mapping):
        return {"dict": [[*map(write_setting, pair)] for pair in value.items()]}
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None  # the seed that it gave is saved with the fit
    if type(value).__name__ in deap_gsgp.__all__ and isinstance(value, Criterion):
        fields = {name: write_setting(each) for name, each in vars(value).items()}
        return {"criterion": [type(value).__name__, fields]}
    if formula := write_formula(value):
        return {"formula": formula}
    if isinstance(value, UnsavedRule):
        return {"callable": value.name}
    if callable(value):
        return {"callable": rule_name(value)}
    warnings.warn(f"The setting {value!r} cannot be saved, and will load as None.", stacklevel=2)
    return None


def read_setting(value: Any) -> Any:
    match value:
        case None | bool() | int() | float() | str():
            return value
        case {"list": list(items)}:
            return [*map(read_setting, items)]
        case {"tuple": list(items)}:
            return tuple(map(read_setting, items))
        case {"dict": list(pairs)}:
            return {read_setting(key): read_setting(item) for key, item in pairs}
        case {"criterion": [str(name), dict(fields)]}:
            return public_class(name, Criterion)(**fields)
        case {"formula": list(tokens)}:
            return read_formula(tokens)
        case {"callable": str(name)}:
            return UnsavedRule(name)
    raise ModelFileError(f"a setting has the unknown form {str(value)[:60]}")


def public_class(name: str, base: type) -> Any:
    """Only our own public classes can be named by a file."""
    found = getattr(deap_gsgp, name) if name in deap_gsgp.__all__ else None
    require(isinstance(found, type) and issubclass(found, base), f"{name[:60]!r} is no known class")
    return found
