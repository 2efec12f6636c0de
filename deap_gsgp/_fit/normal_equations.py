"""Penalised least squares with tables of many effects, whose variances it estimates too.

A large table's own block of the Gram matrix is diagonal, so it is eliminated from the few other
coefficients in time that grows with its labels. Several large tables take turns (backfitting).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from .._core.primitives import Array

FIXED = 0.0  # the price of effects that are not shrunk
_DENSE_WORK = 2e8  # multiplications in eliminating the large tables once
_MOST_DENSE, _LARGE, _MOST_OCCUPIED = 110, 300, 0.8
_FLAT = 1e-9  # the penalty of a fixed effect, as a share of its curvature
_NOISELESS = 1e-12  # as a share of the target's squares
_MOST_ROUNDS, _SWEEPS, _MOST_SWEEPS = 60, 3, 40
# Of an effect's freedom, after the rough allowance for other blocks. At 0 its variance would soar.
_LEAST_KEPT = 0.05
_COLLAPSED, _FASTEST, _LONGEST = 1.0, 4.0, 2.0


class Moments(NamedTuple):
    """Weighted sums of products of the dense columns and the target, D, and of the tables', Z."""

    dd: Array
    zd: Any
    zz: Any

    def squares(self, coefficients: Array, of_target: float) -> float:
        """Of what the coefficients fit, plus that multiple of the target."""
        dense, tables = np.split(coefficients, [len(self.dd) - 1])
        dense = np.append(dense, of_target)
        return float(dense @ self.dd @ dense + tables @ (2 * (self.zd @ dense) + self.zz @ tables))


class Solution(NamedTuple):
    """Each block's coefficients, and the ratio of the noise's variance to theirs.

    A block that did not pay has the ratio infinity. `prices` are what the evidence charges beyond
    the deviance, and `freedoms` the effective numbers of coefficients.
    """

    coefficients: list[Array]
    penalties: Array
    dispersion: float
    prices: Array
    freedoms: Array


class NormalEquations:
    """Blocks of these `sizes`, of which the dense ones come first. Each has a price, or is `FIXED`.

    The dispersion is estimated from so many observations, or else is 1. While block i stays, so
    does each j with `needs[i, j]`.
    """

    def __init__(
        self,
        moments: Moments,
        sizes: Sequence[int],
        prices: Any,
        needs: Any,
        observations: float | None,
    ) -> None:
        self._needs = needs
        self._prices, self._observations = np.array(prices), observations
        self._is_fixed = self._prices == FIXED
        self._owners = np.repeat(np.arange(len(sizes)), sizes)
        self._ends = np.cumsum([0, *sizes])
        dd, zd = moments.dd, moments.zd.toarray()
        self._moments = moments._replace(zd=zd)
        self._dd, self._zd, self._zz = dd[:-1, :-1], zd[:, :-1], moments.zz
        self._gradient = np.append(dd[-1, :-1], zd[:, -1])
        self._diagonal = np.append(self._dd.diagonal(), self._zz.diagonal())
        self._zz_squared, self._inverses = (self._zz / dd[0, 0]).power(2), dict[int, Array]()
        self._coefficients, self._variances = np.zeros((2, len(self._diagonal)))

    def _by_block(self, values: Array) -> Array:
        return np.add.reduceat(values, self._ends[:-1])

    def _arrange(self, is_kept: Any) -> None:
        """Small tables join the dense columns, as far as there is time for that."""
        first, sizes, ends = len(self._dd), np.diff(self._ends), self._ends - len(self._dd)
        tables = [at for at in np.argsort(sizes, kind="stable") if is_kept[at] and ends[at] >= 0]
        plain, joined = np.flatnonzero(is_kept[self._owners[:first]]), np.empty(0, int)
        while tables and (width := len(plain) + len(joined) + sizes[tables[0]]) <= _MOST_DENSE:
            if width**2 * sizes[tables[1:]].sum() > _DENSE_WORK:
                break
            joined = np.append(joined, np.arange(ends[tables[0]], ends[tables.pop(0) + 1]))
        self._dense = np.append(plain, first + joined)
        crossed = np.hstack([self._zd[:, plain], self._zz[joined].toarray().T])
        upper = np.hstack([self._dd[plain][:, plain], crossed[joined, : len(plain)].T])
        self._gram, self._joined = np.vstack([upper, crossed[joined]]), joined
        spans = [slice(ends[at], ends[at + 1]) for at in tables]
        self._large = [(span, crossed[span], self._zz[span]) for span in spans]
        self._coefficients[~is_kept[self._owners]] = 0.0

    def _information(self, diagonal: Array) -> Array:
        """Of each entry of a large table, for which the others' effects are so much more noise.

        That is exact for labels within labels. `diagonal` has the penalties in it.
        """
        masses = self._diagonal[len(self._dd) :]
        if len(self._large) < 2:
            return masses
        variances = np.zeros((len(masses), len(self._large)))
        for at, (span, *_) in enumerate(self._large):
            variances[span, at] = 1 / diagonal[span]
        unit = self._dd[0, 0]  # in which the squares do not overflow
        taken = self._zz_squared @ (unit * variances) / (masses[:, None] / unit)
        taken = np.nan_to_num(taken) * (variances == 0)
        return masses / (1 + (taken / np.maximum(1 - taken, 1e-9)).sum(axis=1))

    def _sweep(self, penalties: Array, has_variances: bool = True) -> Any:
        """Solve for the dense part with each large table in turn, and give its covariance."""
        first, dense, x = len(self._dd), self._dense, self._coefficients
        gram, tables = self._gram + np.diag(penalties[dense]), x[first:]
        left = self._gradient[dense] - sum(tables[span] @ own for span, own, _ in self._large)
        diagonal = self._diagonal[first:] + penalties[first:]
        if not self._large or has_variances:
            alone = whole = _inverse(gram)
            found, room = alone @ left, 1 / penalties[dense] - alone.diagonal() + 1e-300
            known = np.ones(len(room))
            self._variances[first:] = 1 / (self._information(diagonal) + penalties[first:])
        tables[self._joined] = 0.0
        for at, (span, crossed, others) in enumerate(self._large):
            left, tables[span] = left + tables[span] @ crossed, 0.0
            own = self._gradient[first:][span] - others @ tables
            shares = crossed / diagonal[span, None]
            if has_variances:
                self._inverses[at] = covariance = _inverse(gram - crossed.T @ shares)
                variances = self._variances[first:][span]
                most = _LEAST_KEPT * variances + (1 - _LEAST_KEPT) / penalties[first:][span]
                variances += np.einsum("ij,ij->i", shares @ covariance, shares)
                np.minimum(variances, most, out=variances)
                whole = whole + covariance - alone
                known *= (1 - (covariance - alone).diagonal() / room).clip(0, 1)
            found = self._inverses[at] @ (left - own @ shares)
            tables[span] = own / diagonal[span] - shares @ found
            left = left - tables[span] @ crossed
        x[dense] = found
        if len(self._large) < 2 or not has_variances:
            return whole if has_variances else None
        # Each table leaves the dense part less sure, but all together no less than its prior is.
        most = alone.diagonal() + room * (1 - known.clip(_LEAST_KEPT))
        scales = np.sqrt(np.minimum(most / whole.diagonal(), 1))
        return whole * scales * scales[:, None]

    def _settle(self, penalties: Array, enough: float, most: int) -> None:
        """Sweep until the squares of the changes to the scores sum to less than `enough`."""
        for _ in range(most * (len(self._large) > 1)):
            old = self._coefficients.copy()
            self._sweep(penalties[self._owners], has_variances=False)
            if (self._coefficients - old) ** 2 @ self._diagonal < enough:
                break

    def _residual_squares(self) -> float:
        least = max(_NOISELESS * self._moments.dd[-1, -1], 1e-300)
        return max(self._moments.squares(self._coefficients, -1.0), least)

    def _evidence(self, penalties: Array, covariance: Array, dispersion: float) -> Array:
        """What each block saves given the others, and the log volume that it costs."""
        x, variances, owners = self._coefficients, np.maximum(self._variances, 1e-300), self._owners
        gains = self._by_block(x * x / variances)
        volumes = self._by_block(-np.log(np.minimum(variances * penalties[owners], 1.0)))
        dense = owners[self._dense]
        for block, start, size in zip(*np.unique(dense, True, return_counts=True), strict=True):
            if size > 1:
                own = slice(start, start + size)
                root, has_failed = lapack.dpotrf(covariance[own, own], lower=True)
                if not has_failed:
                    gains[block] = (lapack.dtrtrs(root, x[self._dense[own]], True)[0] ** 2).sum()
                    volumes[block] = -np.log(root.diagonal() ** 2 * penalties[block]).sum()
        return np.array([gains / dispersion, volumes])

    @np.errstate(all="ignore")
    def solved(self, start: Solution | None, tolerance: float, least_noise: float) -> Solution:
        """By the updates of MacKay, or Fellner and Schall. It drops the blocks that do not pay.

        It ends once no variance moves by that `tolerance` of about its standard error. The
        dispersion is at least `least_noise`.
        """
        sizes, x = np.diff(self._ends), self._coefficients
        occupied = self._by_block(np.sign(self._diagonal))
        masses = self._by_block(self._diagonal) / np.maximum(occupied, 1)
        least = np.maximum(masses, 1e-300) * _FLAT
        # A large table could do a small one's job, so it begins with less room.
        penalties = np.where(masses > 0, masses * np.minimum(sizes / _LARGE, 1.0), np.inf)
        # With an effect for nearly every row, it cannot be told from the noise.
        penalties[occupied > _MOST_OCCUPIED * (self._observations or np.inf)] = np.inf
        penalties = np.where(self._is_fixed, least, penalties)
        if start:
            x[:] = np.hstack(start.coefficients)
            penalties = np.where(self._is_fixed, least, start.penalties)
        is_kept, dispersion, paces, moves = None, np.inf, np.ones(len(sizes)), np.zeros(len(sizes))
        for _ in range(_MOST_ROUNDS):
            if is_kept is None or (is_kept != (penalties < np.inf)).any():
                self._arrange(is_kept := penalties < np.inf)
            covariance = self._sweep(penalties[self._owners])
            self._settle(penalties, dispersion, _SWEEPS)
            self._variances[self._dense] = covariance.diagonal()
            freedoms = (sizes - penalties * self._by_block(self._variances)).clip(1e-9)
            freedom, dispersion = float(freedoms[is_kept].sum()), 1.0
            if self._observations is not None:
                spare = max(self._observations - freedom, 1.0)
                dispersion = max(self._residual_squares() / spare, least_noise)
            squares, is_free = self._by_block(x * x), is_kept & ~self._is_fixed
            gains, volumes = self._evidence(penalties, covariance, dispersion)
            prices = np.where(is_free, volumes + penalties * squares / dispersion, 0.0)
            wanted = np.where(is_free, np.fmax(dispersion * freedoms / squares, least), penalties)
            before, moves = moves, np.where(is_free, np.log(wanted / penalties), 0.0)
            unrest = np.abs(moves) * np.sqrt(np.fmin(freedoms, 10.0))
            merits = np.where(is_free & ~(is_kept @ self._needs), gains - volumes, np.inf)
            # Two blocks may do one job, so only the worst goes, once it has stopped gaining.
            is_idle = (np.abs(merits) < _COLLAPSED) & (moves > 0)
            worst = int((merits - self._prices).argmin())
            is_idle[worst] |= merits[worst] < self._prices[worst] and unrest[worst] < 1
            if not is_idle.any() and (unrest < tolerance).all():
                break
            # A variance that keeps moving one way, as one that falls to 0 does, moves ever faster.
            paces = np.where(moves * before > 0, np.minimum(2 * paces, _FASTEST), 1.0)
            steps = (paces * moves).clip(np.minimum(moves, -_LONGEST), _LONGEST)
            used, penalties = (
                penalties,
                np.where(is_idle, np.inf, np.fmax(penalties * np.exp(steps), least)),
            )
        else:
            penalties = used
        self._settle(penalties, dispersion / 100, _MOST_SWEEPS)
        prices = np.where(penalties < np.inf, prices + self._prices, 0.0)
        return Solution(
            np.split(x.copy(), self._ends[1:-1]),
            penalties,
            dispersion,
            prices,
            np.where(penalties < np.inf, freedoms, 0.0),
        )


def _inverse(gram: Array) -> Array:
    """Of a matrix that is positive definite but for rounding."""
    for slack in (1e-13, 1e-9, 1e-5, 1.0):
        root, has_failed = lapack.dpotrf(gram + np.diag(slack * np.abs(gram.diagonal())), True)
        if not has_failed:
            break
    inverse = lapack.dtrtri(root, True)[0]
    return inverse.T @ inverse


def moments_of(dense: Array, codes: Any, values: Array, size: int, weights: Array) -> Moments:
    """Row i has `values[t, i]` in column `codes[t, i]` of the tables, which have `size` in all."""
    roots, starts = np.sqrt(weights), np.arange(len(weights) + 1) * len(codes)
    dense = dense * roots
    entries = (values * roots).T.ravel(), codes.T.ravel(), starts
    tables = sparse.csr_array(entries, shape=(len(weights), size))
    by_label = tables.T.tocsr()
    # Of very many labels a block of rows has few, and its result should be as small.
    seen = np.flatnonzero(counts := np.diff(by_label.indptr))
    places = (
        np.tile(np.arange(len(dense)), len(seen)),
        np.append(0, (counts > 0).cumsum()) * len(dense),
    )
    crossed = sparse.csr_array(((by_label[seen] @ dense.T).ravel(), *places), (size, len(dense)))
    return Moments(dense @ dense.T, crossed, by_label @ tables)
