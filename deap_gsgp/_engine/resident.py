"""Float32 scoring on a table so small that it stays in the interpreter's slots for a whole run."""

import numpy as np
from numpy.typing import NDArray

from .._core.primitives import INPUT, SIGMOID, Array
from .interpreter import Against, interpret
from .lanes import VECTOR_BYTES
from .program import Program
from .samples import Sample

_MOST_ROWS, _MOST_VALUES = 1024, 2**18
_LANES = VECTOR_BYTES // 4
_SPARE_SLOTS = 64  # for a tree's intermediate results, and three for the residuals


class ResidentTable:
    """Each input and its σ are computed once, so a leaf costs nothing in any later sample."""

    def __init__(self, columns: Array) -> None:
        self._columns = columns
        self._width = -(-columns.shape[1] // _LANES) * _LANES
        self._n_slots = 1 + 2 * len(columns) + _SPARE_SLOTS
        self._idle: list[NDArray[np.float32]] = []  # a workspace serves one thread at a time

    @staticmethod
    def can_hold(columns: Array) -> bool:
        return columns.shape[1] <= _MOST_ROWS and columns.size <= _MOST_VALUES

    def score(self, sample: Sample, against: Against) -> Array | None:
        """As `evaluation.score`, or None if the sample needs NumPy or more than the spare slots."""
        program = sample.resident_program()
        if program is None or program.n_slots + 3 > self._n_slots:
            return None
        try:
            work = self._idle.pop()
        except IndexError:
            work = np.empty(self._n_slots * self._width + _LANES, np.float32)
            self._run(self._loading(), work, against)
        sums = self._run(program, work, against)
        self._idle.append(work)
        return sums

    def _loading(self) -> Program:
        count = len(self._columns)
        code = [(INPUT, 1 + column, column, 0) for column in range(count)]
        code += [(SIGMOID, 1 + count + column, 1 + column, 0) for column in range(count)]
        return Program(np.array(code), np.ones(len(code)), None, False, 0, 0)

    def _run(self, program: Program, work: NDArray[np.float32], against: Against) -> Array:
        columns, sums = self._columns, np.zeros((program.n_outputs, 3))
        rows = (columns, 0, columns.shape[1], work, self._width, sums)
        interpret(program, np.float32, against, *rows)
        return sums
