"""A sympy expression as a flat list of JSON tokens, read back without parsing any text."""

import sys
from typing import Any

from .._search.laws import MAX_START_NODES
from .schema import ModelFileError, require

# The number of arguments that each constructor takes, where it is fixed.
_CONSTRUCTORS: dict[str, int | None] = {"Add": None, "Mul": None, "Pow": 2}
_CONSTRUCTORS |= dict.fromkeys(["exp", "log", "sin", "cos", "tan", "tanh", "Abs"], 1)
_NAMED_NUMBERS = {"Pi": "pi", "Exp1": "E"}


def write_formula(value: Any) -> list[list[Any]] | None:
    """The tokens in prefix order, or None if this is no expression that `start` accepts."""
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
        elif name in _NAMED_NUMBERS or name in _CONSTRUCTORS:
            tokens.append([name, len(part.args)])
        elif part.is_Atom and part.is_number and part.is_real:
            tokens.append(["Float", float(part)])
        else:
            return None
    return tokens if len(tokens) <= MAX_START_NODES else None


def read_formula(tokens: list[Any]) -> Any:
    import sympy  # slow to import, and few files hold a formula

    require(len(tokens) <= MAX_START_NODES, "a formula among the settings is too long")
    stack: list[Any] = []
    for token in reversed(tokens):
        match token:
            case ["Symbol", str(name), dict(assumptions)]:
                stack.append(sympy.Symbol(name, **assumptions))
            case ["Rational", int(top), int(bottom)] if bottom > 0:
                stack.append(sympy.Rational(top, bottom))
            case ["Float", float(number)]:
                stack.append(sympy.Float(number))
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
