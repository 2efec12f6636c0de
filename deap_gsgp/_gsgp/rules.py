"""The grammar of rules. A rule gives a label, and a condition is made of tests of the inputs."""

from collections.abc import Iterable, Sequence

from .._core.expansion import fold
from .._core.graph import Node, Token
from .._core.primitives import CONST, EQUAL, IF, INPUT, REF
from .labels import LabelCodes
from .vocabulary import is_rule

_COLUMN, _LABEL, _RULE, _CONDITION = range(4)


def _role(token: Token, operands: list[int]) -> int:
    op, item = token
    if op in (INPUT, CONST):
        return _COLUMN if op == INPUT else _LABEL
    if op == REF:
        return _RULE if is_rule(item) else _CONDITION
    if op == IF and operands[0] == _CONDITION and {*operands[1:]} <= {_LABEL, _RULE}:
        return _RULE
    if operands == [_COLUMN, _LABEL] if op == EQUAL else op != IF and {*operands} == {_CONDITION}:
        return _CONDITION
    raise _no_rule()


def _no_rule() -> ValueError:
    return ValueError(
        "This tree is no rule. A rule is a label or if_then_else(condition, rule, rule), and a "
        "condition joins tests such as equal(ARG0, 'red'). gs.genHalfAndHalf makes random ones."
    )


def check_rule(tokens: Sequence[Token]) -> Sequence[Token]:
    """They must spell a rule or a condition."""
    if fold(tokens, _role) == _COLUMN:
        raise _no_rule()
    return tokens


def check_saved_rules(nodes: Iterable[Node], labels: LabelCodes) -> None:
    """As `check_rule`, where a constant may also be the code of no label."""
    for node in nodes:
        known = labels.known[-1]
        for op, item in check_rule(list(node.tokens())):
            if op == CONST and item not in range(len(known)):
                raise ValueError(f"no label has the code {item}")
            known = labels.known[item if op == INPUT else -1]
