"""An estimator's constructor arguments as JSON."""

import dataclasses
import sys
import warnings
from collections.abc import Mapping, Set
from typing import Any

import numpy as np

import deap_gsgp

from .._climb.stopping import Criterion, rule_name
from .._core.primitives import SYMPY_FUNCTIONS
from .._model.parsing import MAX_NODES
from .schema import ModelFileError, require

# The number of arguments that each constructor takes, where it is fixed.
_CONSTRUCTORS: dict[str, int | None] = {**dict.fromkeys(SYMPY_FUNCTIONS, 1), "Pow": 2}
_CONSTRUCTORS |= dict.fromkeys(["Add", "Mul", "Min", "Max"])
_NAMED_NUMBERS = {"Pi": "pi", "Exp1": "E"}


def write_expression(value: Any) -> list[list[Any]] | None:
    """The tokens in prefix order, or None if this is no expression for `start` or `template`."""
    sympy = sys.modules.get("sympy")
    if sympy is None or not isinstance(value, sympy.Expr):
        return None
    tokens: list[list[Any]] = []
    for part in sympy.preorder_traversal(value):
        name = type(part).__name__
        if part.is_Symbol:
            tokens.append(["Symbol", part.name, dict(part.assumptions0)])
        elif part.is_Rational:
            tokens.append(["Rational", int(part.p), int(part.q)])
        elif isinstance(part, sympy.core.function.AppliedUndef):
            tokens.append(["Function", name, len(part.args)])
        elif name in _NAMED_NUMBERS or name in _CONSTRUCTORS:
            tokens.append([name, len(part.args)])
        elif part.is_Atom and part.is_number and part.is_real:
            tokens.append(["Float", float(part)])
        else:
            return None
    return tokens if len(tokens) <= MAX_NODES else None


def read_expression(tokens: list[Any]) -> Any:
    """Rebuild an expression without parsing any text."""
    import sympy  # slow to import, and few files hold a formula

    require(len(tokens) <= MAX_NODES, "a formula among the settings is too long")
    stack: list[Any] = []
    for token in reversed(tokens):
        match token:
            case ["Symbol", str(name), dict(assumptions)]:
                stack.append(sympy.Symbol(name, **assumptions))
            case ["Rational", int(top), int(bottom)] if bottom > 0:
                stack.append(sympy.Rational(top, bottom))
            case ["Float", float(number) | int(number)]:
                stack.append(sympy.Float(float(number)))
            case ["Function", str(name), int(count)] if 0 < count <= len(stack):
                stack.append(sympy.Function(name)(*[stack.pop() for _ in range(count)]))
            case [str(name), 0] if name in _NAMED_NUMBERS:
                stack.append(getattr(sympy, _NAMED_NUMBERS[name]))
            case [str(name), int(count)] if name in _CONSTRUCTORS and 0 < count <= len(stack):
                require(_CONSTRUCTORS[name] in (None, count), f"{name} has {count} arguments")
                parts = [stack.pop() for _ in range(count)]
                # Unevaluated, so that a tower of powers costs nothing to load.
                stack.append(getattr(sympy, name)(*parts, evaluate=False))
            case _:
                raise ModelFileError(f"a formula has the unknown token {str(token)[:60]}")
    require(len(stack) == 1, "a formula among the settings is not one whole expression")
    return stack[0]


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
    if formula := write_expression(value):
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
            return read_expression(tokens)
        case {"callable": str(name)}:
            return UnsavedRule(name)
    raise ModelFileError(f"a setting has the unknown form {str(value)[:60]}")


def public_class(name: str, base: type) -> Any:
    """Only our own public classes can be named by a file."""
    found = getattr(deap_gsgp, name) if name in deap_gsgp.__all__ else None
    require(isinstance(found, type) and issubclass(found, base), f"{name[:60]!r} is no known class")
    return found
