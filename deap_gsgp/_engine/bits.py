"""Boolean programs on rows that are packed 64 to a word."""

from typing import Annotated, Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from .._core import primitives as p
from .compiling import IndexTable, Indices, OutIndices, Vector, inlined, kernel, reads
from .program import OUTPUT, Program, offset_of

Words = NDArray[np.uint64]

_BLOCK_WORDS = 256
_ONES = np.uint64(2**64 - 1)


def pack(values: Any) -> Words:
    """Along the last axis. The bits past the last row are 0."""
    packed = np.packbits(np.greater(values, 0), axis=-1, bitorder="little")
    words = np.zeros((*packed.shape[:-1], -(-packed.shape[-1] // 8)), np.uint64)
    words.view(np.uint8)[..., : packed.shape[-1]] = packed
    return words


def unpack(words: Any, n_rows: int) -> NDArray[np.uint8]:
    return np.unpackbits(words.view(np.uint8), count=n_rows, bitorder="little")


@inlined
def _gate(op: int, a: Any, b: Any, middle: Any) -> Any:
    if op == p.IF:
        return (a & middle) | (~a & b)
    word = a & b if op == p.AND or op == p.NAND else a ^ b if op == p.XOR else a | b
    return ~word if op == p.NAND or op == p.NOR or op == p.NOT else word


@inlined
def _count_ones(word: Any) -> Any:
    """LLVM knows this for the processor's one instruction."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))


@kernel
def _interpret_bits(
    code: IndexTable,
    constants: Vector,
    table: Annotated[Any, reads(types.uint64, 2)],
    work: Annotated[Any, types.uint64[::1]],
    width: int,
    homes: Indices,
    shift: int,
    wrong: OutIndices,
) -> None:
    for first in range(0, table.shape[1], width):
        row = np.uint64(first)
        count = np.uint64(width if first + width < table.shape[1] else table.shape[1] - first)
        for at in range(len(code)):
            op, result, left = code[at, 0], code[at, 1], code[at, 2]
            out = np.uint64(result * width)
            a = np.uint64(offset_of(left, work, width, shift + first))
            if op == p.INPUT:
                for i in range(count):
                    work[out + i] = table[left, row + i]
            elif op == p.CONST:
                for i in range(count):
                    work[out + i] = _ONES if constants[at] > 0 else np.uint64(0)
            elif op == OUTPUT:
                out = np.uint64(offset_of(-homes[result], work, width, shift + first))
                for i in range(count):
                    work[out + i] = word = work[a + i]
                    wrong[result] += _count_ones((word ^ table[-2, row + i]) & table[-1, row + i])
            else:
                b = middle = np.uint64(offset_of(code[at, 3], work, width, shift + first))
                if op == p.IF:
                    middle = np.uint64(offset_of(int(constants[at]), work, width, shift + first))
                for i in range(count):
                    work[out + i] = _gate(op, work[a + i], work[b + i], work[middle + i])


def packed_table(columns: Any, target: Any) -> Words:
    """The inputs, then the target, and last the bits that are rows."""
    return np.vstack([pack(columns), pack(target), pack(np.ones(len(target)))])


def store_bits(program: Program, table: Words, homes: Any, shift: int) -> NDArray[np.int64]:
    """Store each output `shift` words past its address, and count its wrong rows."""
    width, wrong = min(_BLOCK_WORDS, table.shape[1]), np.zeros(len(homes), np.int64)
    work = np.empty(program.n_slots * width, np.uint64)
    _interpret_bits(program.code, program.constants, table, work, width, homes, shift, wrong)
    return wrong
