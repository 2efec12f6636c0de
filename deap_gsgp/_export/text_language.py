"""Python, C and Excel, which take each primitive's form from the table as it stands."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .._core.lookup import Lookup
from .._core.primitives import ADD, PRIMITIVES, SUB
from .statements import Code, Dialect

# Excel nests 64 calls, C promises 63 brackets, and a primitive may open two.
DEEPEST = 28


@dataclass(frozen=True)
class Text(Code):
    is_sum: bool = False

    def __str__(self) -> str:
        return self.text[1:-1] if self.is_sum else self.text


@dataclass
class TextLanguage:
    """The dialect's name, in lower case, is a field of each primitive."""

    dialect: Dialect
    infinity: str
    nan: str
    inputs: Sequence[str]
    variable_name: Callable[[int], str]
    #: It keeps a table, and gives a template for looking the key {0} up in it.
    keep: Callable[[Lookup], str]

    def input(self, place: int) -> Text:
        return Text(self.inputs[place])

    def literal(self, value: float) -> Text:
        if math.isnan(value):
            return Text(self.nan)
        digits = self.infinity if math.isinf(value) else repr(abs(value))
        return Text(f"(-{digits})" if math.copysign(1.0, value) < 0 else digits)

    def variable(self, number: int, value: Text) -> Text:
        return Text(self.variable_name(number))

    def template(self, op: int, operands: list[Text]) -> str:
        return getattr(PRIMITIVES[op], self.dialect.name.lower())

    def look_up(self, table: Lookup, key: Text) -> Text:
        return Text(self.keep(table).format(key.text), 2)

    def filled(self, op: int, template: str, operands: list[Text]) -> Text:
        is_sum = op in (ADD, SUB)
        if is_sum and operands[0].is_sum:
            # Sums run from left to right without brackets, so a chain of steps stays flat.
            operands = [Text(str(operands[0]), operands[0].depth - 1), operands[1]]
        depth = 1 + max((operand.depth for operand in operands), default=0)
        return Text(template.format(*(operand.text for operand in operands)), depth, is_sum)
