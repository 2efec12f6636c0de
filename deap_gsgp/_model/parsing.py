"""A user's formula, as text or sympy, to a tree. No text is run or given to sympy."""

import ast
import math
import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import partial, reduce
from typing import Any, Protocol

from .._core import primitives as p
from .._core.graph import Node, apply, constant

MAX_NODES = 500
_TEMPLATE = "The template"
_FUNCTIONS = {name.lower(): op for name, op in p.SYMPY_FUNCTIONS.items()}
_FUNCTIONS |= {"ln": p.LN, "sqrt": p.ROOT, "pow": p.POWER, "sigmoid": p.SIGMOID}
FUNCTION_NAMES = [*_FUNCTIONS, "log10", "log2"]
_OPERATORS = {ast.Add: p.ADD, ast.Sub: p.SUB, ast.Mult: p.MUL, ast.Div: p.QUOTIENT}
_SIGNS = {"^": "**", "·": "*", "⋅": "*", "×": "*", "÷": "/", "−": "-", "–": "-", "~": "="}
_SIGNS |= {"[": "(", "]": ")", "²": "**2", "³": "**3"}
_MODULE = re.compile(r"^(?:np|numpy|math|sp|sympy)\.")
_LETTER = r"[^\W²³]"
_WORDS = (
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    rf"|(?P<name>{_LETTER}+(?:\.{_LETTER}+)*)|(?P<sign>\*\*|\S)"
)


class Namespace(Protocol):
    """What the names in a template stand for."""

    columns: dict[str, int]

    def value(self, name: str) -> Node: ...

    def call(self, name: str, arguments: list[Node]) -> Node: ...


def suggestion(name: str, choices: Sequence[str], cutoff: float = 0.6) -> str:
    """A sentence that offers the nearest choice, or nothing."""
    folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(name.casefold(), folded, 1, cutoff)
    return f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""


def known_call(name: str, arguments: list[Node]) -> Node | None:
    """None if there is no function of that name."""
    word = re.sub("^arc?(?=sin|cos|tan)", "a", _MODULE.sub("", name).lower())
    word = {"minimum": "min", "maximum": "max", "power": "pow", "fabs": "abs", "lg": "log10"}.get(
        word, word
    )
    if word in ("log10", "log2"):
        word, arguments = "log", [*arguments, constant(float(word[3:]))]
    if (op := _FUNCTIONS.get(word)) is None:
        return None
    if word == "log" and len(arguments) == 2:
        return apply(p.QUOTIENT, *(apply(p.LN, each) for each in arguments))
    if op in (p.MIN, p.MAX) and len(arguments) > 2:
        return reduce(partial(apply, op), arguments)
    if len(arguments) != p.ARITIES[op]:
        raise ValueError(f"In the template, {name} takes {p.ARITIES[op]} argument(s).")
    return _power(*arguments) if op == p.POWER else apply(op, *arguments)


def _power(base: Node, exponent: Node) -> Node:
    if exponent in (constant(2.0), constant(0.5)):
        return apply(p.SQUARE if exponent == constant(2.0) else p.ROOT, base)
    return apply(p.POWER, base, exponent)


def _number(value: Any, role: str = _TEMPLATE) -> Node:
    if not getattr(value, "is_real", True) or not math.isfinite(number := float(value)):
        raise ValueError(f"{role} holds the number {value}, which is not real and finite.")
    return constant(number)


def _check_size(size: int, role: str = _TEMPLATE) -> None:
    if size > MAX_NODES:
        raise ValueError(f"{role} passes the limit of {MAX_NODES} nodes.")


def _words(text: str, columns: Sequence[str]) -> list[tuple[str, str]]:
    """Each word's kind and text. A column's name is one word, whatever it holds."""
    named = sorted((x for x in columns if x in text and re.search(r"[^\W\d]", x)), key=len)
    listed = "|".join(map(re.escape, named[::-1])) or "(?!)"
    pattern = rf"(?P<column>(?:{listed})(?!\.?{_LETTER}))|(?P<quoted>`[^`]+`|'[^']+'|\"[^\"]+\")"
    words: list[tuple[str, str]] = []
    for match in re.finditer(f"{pattern}|{_WORDS}", text):
        kind, word = str(match.lastgroup), match[0]
        if kind == "quoted" and (word := word[1:-1]) not in columns:
            raise ValueError(f"There is no column {word!r}.{suggestion(word, columns)}")
        if kind == "sign" and (word := _SIGNS.get(word, word))[0] not in "+-*/(),=":
            raise ValueError(f"The template holds {word!r}, which is no part of a formula.")
        before = words[-1] if words else ("sign", "")
        has_ended = before[0] != "sign" or before[1] == ")" or before[1][-1:].isdigit()
        is_call = word == "(" and before[0] not in ("sign", "number")
        if has_ended and not is_call and (kind != "sign" or word == "("):
            hint = suggestion(f"{before[1]} {word}", [x for x in columns if " " in x], 0.75)
            raise ValueError(
                f"The template lacks an operator, such as *, between {before[1]!r} and {word!r}."
                + hint
            )
        words.append((kind if kind in ("sign", "number") else "name", word))
        _check_size(len(words) // 3)
    return words


def _right_side(words: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Without any `y =` or `y(x) =`."""
    if ("sign", "=") not in words:
        return words
    left = words[: words.index(("sign", "="))]
    is_call = left[1:2] == [("sign", "(")] and left[-1] == ("sign", ")")
    if is_call and known_call(left[0][1], [constant(1.0)]):
        raise ValueError(
            f"The template must give the target itself. Fit to the {left[0][1]} of the target, "
            "or solve the template for the target."
        )
    if not is_call and any(kind == "sign" for kind, _ in left):
        raise ValueError("Before its =, the template may have only the target's name.")
    return words[len(left) + 1 :]


def from_text(text: str, names: Namespace) -> Node:
    words = _right_side(_words(text, list(names.columns)))
    # Python never sees a name, which it might take for a keyword or spell in another way.
    source = " ".join(word if kind == "sign" else f"w{at}" for at, (kind, word) in enumerate(words))

    def spelling(part: ast.expr) -> str:
        return words[int(part.id[1:])][1] if isinstance(part, ast.Name) else ""

    def read(part: ast.expr) -> Node:
        match part:
            case ast.Name(word) if words[int(word[1:])][0] == "number":
                return _number(spelling(part))
            case ast.Constant(int(power)):  # from a superscript
                return constant(power)
            case ast.Name():
                is_pi = _MODULE.sub("", name := spelling(part)) in ("pi", "π")
                return (
                    constant(math.pi) if is_pi and name not in names.columns else names.value(name)
                )
            case ast.UnaryOp(sign, operand):
                return apply(p.NEG, read(operand)) if type(sign) is ast.USub else read(operand)
            case ast.BinOp(left, ast.Pow(), right):
                is_e = _MODULE.sub("", spelling(left)) == "e" and "e" not in names.columns
                if is_e and p.INPUT in (exponent := read(right)).ops:
                    return apply(p.EXP, exponent)
                return _power(read(left), read(right))
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return apply(_OPERATORS[type(sign)], read(left), read(right))
            case ast.Call(ast.Name() as function, given, []):
                name, arguments = spelling(function), list(map(read, given))
                return known_call(name, arguments) or names.call(name, arguments)
        raise SyntaxError

    try:
        node = read(ast.parse(source, mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        fault = "its brackets do not match" if source.count("(") != source.count(")") else ""
        raise ValueError(
            f"Cannot read the template {text[:200]!r}: {fault or 'it is not one whole formula'}."
        ) from None
    _check_size(node.size)
    return node


def from_sympy(expr: Any, other: Callable[[Any], Node | None], role: str = _TEMPLATE) -> Node:
    """`other` has the first say on each part, and must read all that is not arithmetic."""
    if (node := other(expr)) is not None:
        return node
    if not expr.args:
        return _number(expr, role)
    name, parts = type(expr).__name__, [from_sympy(each, other, role) for each in expr.args]
    if expr.is_Add or expr.is_Mul:
        return reduce(partial(apply, p.ADD if expr.is_Add else p.MUL), parts)
    if (node := known_call(name, parts)) is None:
        raise ValueError(
            f"{role} uses {name}, but may hold only arithmetic, {', '.join(FUNCTION_NAMES)}."
        )
    return node


def checked_expression(expr: Any, role: str) -> Any:
    import sympy  # slow to import, but whoever passes an expression has it loaded

    if not isinstance(expr, sympy.Expr):
        example = 'or text such as "a*exp(-k*t)"' if role == _TEMPLATE else "in the columns' names"
        raise TypeError(f"{role} must be a sympy expression {example}, not {expr!r}.")
    for count, _ in enumerate(sympy.preorder_traversal(expr), 1):
        _check_size(count, role)
    return expr


def parse(template: Any, names: Namespace) -> Node:
    if isinstance(template, str):
        return from_text(template, names)
    from sympy.core.function import AppliedUndef

    def named(part: Any) -> Node | None:
        if isinstance(part, AppliedUndef):
            arguments = [from_sympy(each, named) for each in part.args]
            return known_call(part.name, arguments) or names.call(part.name, arguments)
        return names.value(part.name) if part.is_Symbol else None

    return from_sympy(checked_expression(template, _TEMPLATE), named)
