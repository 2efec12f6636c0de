"""Fill a template's unknown functions.

A polynomial stands in for each, which shows the other constants and the branch of any wave around
it. Solving each row for the function's value then gives a target for the search for laws.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from ..._core import primitives as p
from ..._core.expansion import fold
from ..._core.graph import Node, Token, addends, apply, apply_token, constant, variable
from ..._core.primitives import Array
from ..._core.round_numbers import roundest
from ..._core.substitution import used_inputs
from ..._data.rows import Rows
from ..._engine.evaluation import evaluate
from ..._fit.formula_fit import FormulaFit
from ..._fit.parametric import Parametric
from ..._model.formula import Formula, put
from ..._model.sum_of_products import total_of
from ..._settings import TEMPLATES
from ..laws.finding import LawSearch
from .reading import Unknown
from .starts import Fitter
from .template_form import TemplateForm

_NEWTON_STEPS = 25
_ZERO, _ONE = constant(0.0), constant(1.0)


class Filling(NamedTuple):
    """What stands for a function: it reads the columns, and `values[k]` as input ~k."""

    node: Node
    values: tuple[float, ...]


class FilledTemplate(NamedTuple):
    """A part for each of the shape's inputs that is a function, and the fit of the whole."""

    cost: float
    point: FormulaFit
    parts: dict[int, Filling]


def _pruned(token: Token, operands: list[Node]) -> Node:
    """Without what a 0 or a 1 makes idle."""
    op, idle = token[0], {p.ADD: _ZERO, p.MUL: _ONE}.get(token[0])
    if (op == p.MUL and _ZERO in operands) or (op == p.QUOTIENT and operands[0] == _ZERO):
        return _ZERO
    if idle in operands:
        return operands[operands[0] == idle]
    return apply_token(token, *operands)


@dataclass(frozen=True)
class Filler:
    """`bare` is the template's form, in which each function is still one value."""

    bare: TemplateForm
    fitter: Fitter
    laws: LawSearch
    admits: Callable[[Formula], bool]

    @property
    def _holes(self) -> dict[int, Unknown]:
        return {~k: unknown for k, unknown in enumerate(self.bare.unknowns) if unknown.arguments}

    def _form(self, parts: Mapping[int, Filling]) -> tuple[TemplateForm, dict[str, float]]:
        bare, nodes, values = self.bare, {}, dict[str, float]()
        unknowns = list(bare.unknowns)
        for at, part in parts.items():
            own = {f"{unknowns[~at].name}.c{k}": x for k, x in enumerate(part.values, 1)}
            nodes[at] = put(
                part.node, {~k: variable(~(len(unknowns) + k)) for k in range(len(own))}
            )
            unknowns, values = [*unknowns, *map(Unknown, own)], values | own
        return bare.with_shape(put(bare.shape, nodes), unknowns), values

    def _filled(self, point: FormulaFit, parts: Mapping[int, Filling]) -> FilledTemplate:
        """Fewer numbers, nodes and minus signs cost less."""
        found, tuned = dict(zip(point.form.names, point.parameters.tolist(), strict=True)), {}
        for at, (node, values) in parts.items():
            names = (f"{self._holes[at].name}.c{k + 1}" for k in range(len(values)))
            tuned[at] = Filling(node, tuple(found.get(name, 0.0) for name in names))
        price = (
            len(found) * math.log(point.objective.observations)
            + TEMPLATES.node_price * point.form.shape.size
        )
        numbers = [*found.values(), *(x for op, x in point.form.shape.tokens() if op == p.CONST)]
        price += 2 * TEMPLATES.node_price * sum(number < 0 for number in numbers)
        return FilledTemplate(self.fitter.cost(point) + price, point, tuned)

    def _refitted(
        self, like: FilledTemplate, parts: Mapping[int, Filling], fitter: Fitter | None = None
    ) -> FilledTemplate:
        """With these parts in the place of its own, and all the constants tuned together."""
        form, own = self._form(parts := {**like.parts, **parts})
        known = dict(zip(like.point.form.names, like.point.parameters, strict=True)) | own
        values = np.array([known[name] for name in form.names])
        return self._filled(
            (fitter or self.fitter).tuned(form, values, 3 * TEMPLATES.brief_steps), parts
        )

    def _polynomials(self, degree: int, lower: Mapping[int, Filling]) -> dict[int, Filling]:
        """They begin as the `lower` ones. One that would have too many terms keeps its degree."""
        parts = {}
        most = min(TEMPLATES.most_monomials, self.fitter.rows.size // (2 * len(self._holes)))
        for at, hole in self._holes.items():
            bases, monomials = list(map(self._base, hole.arguments)), [_ONE]
            for power in range(1, degree + 1):
                products = list(combinations_with_replacement(bases, power))
                if power == 1 or len(monomials) + len(products) <= most:
                    monomials += [_monomial(each) for each in products]
            terms = [apply(p.MUL, variable(~k), x) for k, x in enumerate(monomials)]
            values = lower[at].values if lower else ()
            node = fold(total_of(terms).tokens(), _pruned)
            parts[at] = Filling(node, values + (0.0,) * (len(terms) - len(values)))
        return parts

    def _base(self, argument: Node) -> Node:
        values = evaluate([argument], self.fitter.rows.columns)
        low, high = float(values.min()), float(values.max())
        if not math.isfinite(high - low):
            raise ValueError(
                "An argument of the template's unknown function is undefined on some rows."
            )
        is_remote = min(abs(low), abs(high)) > 3 * (high - low) > 0
        return apply(p.SUB, argument, roundest(low, high)) if is_remote else argument

    def _stand_ins(self, rng: Any) -> Iterator[FilledTemplate]:
        """Polynomials of each degree, from the best few starts."""
        form, _ = self._form(parts := self._polynomials(1, {}))
        firsts = [
            self._filled(x, parts) for x in self.fitter.search(form, rng)[: TEMPLATES.finalists]
        ]
        for _ in range(TEMPLATES.finalists + 1 if form.angles else 0):
            if self.laws.is_late() or any(self.fitter.is_exact(each.point) for each in firsts):
                break
            firsts += self._unwrapped(form, parts, rng)
        for filled in firsts:
            yield filled
            for degree in range(2, TEMPLATES.most_degree + 1):
                parts = self._polynomials(degree, filled.parts)
                if sum(len(parts[at].values) - len(x.values) for at, x in filled.parts.items()) > 0:
                    yield (filled := self._refitted(filled, parts))

    def _unwrapped(
        self, form: TemplateForm, parts: dict[int, Filling], rng: Any
    ) -> Iterator[FilledTemplate]:
        """Follow a wave outwards from one row: near it, the angle is about linear."""
        rows, fitter = self.fitter.rows, self.fitter
        places = evaluate(
            [x for hole in self._holes.values() for x in hole.arguments], rows.columns
        )
        ranks = places.argsort(axis=1).argsort(axis=1)
        order = (
            ((ranks - ranks[:, [rng.integers(rows.size)]]) ** 2).sum(axis=0).argsort(kind="stable")
        )

        def nearest(count: float) -> Fitter:
            return Fitter(rows.take(order[: round(count)]), fitter.loss, fitter.effort)

        first = max(4.0 * len(form.names), rows.size / 20)
        for point in nearest(first).search(form, rng)[: TEMPLATES.finalists]:
            filled, count = self._filled(point, parts), first
            while count < rows.size:
                count *= TEMPLATES.growth
                higher = self._polynomials(2 if count < 5 * first else 3, filled.parts)
                filled = self._refitted(filled, higher, nearest(count))
            yield self._refitted(filled, {})

    def _implied(self, filled: FilledTemplate, at: int) -> Rows:
        """What the function must be on each row, by Newton's method, where that is beyond doubt."""
        bare, rows, point = self.bare, self.fitter.rows, filled.point
        found = dict(zip(point.form.names, point.parameters, strict=True))
        values = np.array([np.full(rows.size, found.get(name, 0.0)) for name in bare.names])
        for place, part in filled.parts.items():
            own = Parametric(part.node, ()).at(np.array(part.values), rows.columns)[0]
            values[bare.owners.index(place)] = own
        formula = Parametric(bare.formula, [k := bare.owners.index(at)])
        guess, lengths = values[k].copy(), np.ones(rows.size)

        def tried(own: Array) -> Array:
            return formula.at(np.vstack([values[:k], own, values[k + 1 :]]), rows.columns)

        implied, (outputs, slopes) = guess, tried(guess)
        for _ in range(_NEWTON_STEPS):
            trial = implied + lengths * (rows.target - outputs) / slopes
            new = tried(trial)
            is_nearer = np.abs(rows.target - new[0]) < np.abs(rows.target - outputs)
            is_nearer &= new[1] * slopes > 0
            implied, outputs, slopes = np.where(
                is_nearer, [trial, *new], [implied, outputs, slopes]
            )
            lengths = np.where(is_nearer, 1.0, lengths / 3)
        weights = bare.precisions(rows, tried(guess)[0]) * slopes**2
        is_sure = np.abs(rows.target - outputs) <= 1e-6 * np.abs(rows.target).max()
        is_sure &= weights > 0
        # Near a crest, the solution on its other side would do as well.
        margin = 4 * np.median(np.abs(implied - guess))
        is_clear = is_sure & (tried(implied - margin)[1] * tried(implied + margin)[1] > 0)
        is_sure = is_clear if 2 * is_clear.sum() > is_sure.sum() else is_sure
        arguments = evaluate(self._holes[at].arguments, rows.columns)
        return Rows(arguments, implied, weights, rows.copies).take(is_sure)

    def _laws(self, filled: FilledTemplate, at: int, seed: int) -> Iterator[Filling]:
        """Each also without its intercept, and mirrored: a wave hides both."""
        rows = self._implied(filled, at)
        for law, _ in self.laws.find(rows, seed) if rows.size else ():
            (tree,) = law.reading(self._holes[at].arguments).trees
            terms = {x: size for x, size in addends(tree).items() if _reads_rows(x)}
            varying = (
                [total_of([apply(p.MUL, size, x) for x, size in terms.items()])] if terms else []
            )
            for node in (tree, *varying, *(apply(p.MUL, -1.0, each) for each in varying)):
                yield Filling(fold(node.tokens(), _pruned), law.values)

    def _snapped(self, filled: FilledTemplate) -> FilledTemplate:
        """Fix the parts' numbers at simple values where the template's own can make up for it."""
        for at, part in list(filled.parts.items()):
            for k in reversed(range(len(part.values))):
                node, values = filled.parts[at]
                if (p.INPUT, ~k) not in node.tokens():
                    continue
                half = float(np.round(2 * values[k]) / 2)
                is_near = abs(values[k] - half) < 0.02 * min(abs(half), 1)
                for number in dict.fromkeys([0.0, 1.0, *[half] * is_near]):
                    fixed = fold(put(node, {~k: constant(number)}).tokens(), _pruned)
                    trial = self._refitted(filled, {at: Filling(fixed, values)})
                    if trial.cost < filled.cost:
                        filled = trial
                        break
        return filled

    def fill(self, rng: Any) -> FormulaFit | None:
        """None if it is undefined at every start."""
        found = sorted((x for x in self._stand_ins(rng) if x.cost < math.inf), key=_cost)
        if not found:
            return None
        best, offers = found[0], found[:1]
        for _ in range(min(len(self.bare.inputs), 2)):
            before = best
            for at in () if self.laws.is_late() else self._holes:
                laws = dict.fromkeys(self._laws(best, at, int(rng.integers(2**31))))
                tried = sorted((self._refitted(best, {at: law}) for law in laws), key=_cost)
                offers += [
                    self._snapped(x) for x in tried[: TEMPLATES.finalists] if x.cost < math.inf
                ]
                found, best = found + tried, min(offers, key=_cost)
            if best is before or self.fitter.is_exact(best.point):
                break
        offers.append(self._snapped(offers[0]))
        ranked = [each.point for each in sorted(offers + found, key=_cost) if each.cost < math.inf]
        return next((x for x in ranked if self.admits(x.form.fitted(x.parameters))), ranked[0])


def _reads_rows(node: Node) -> bool:
    return any(at >= 0 for at in used_inputs([node]))


def _cost(filled: FilledTemplate) -> float:
    return filled.cost


def _monomial(bases: tuple[Node, ...]) -> Node:
    counts = {base: bases.count(base) for base in bases}
    powers = [x if count == 1 else apply(p.POWER, x, count) for x, count in counts.items()]
    return reduce(partial(apply, p.MUL), powers)
