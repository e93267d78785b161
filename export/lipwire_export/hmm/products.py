"""The E-step's two matrix products, over only the cells that a left-to-right path can use.

BLAS would do about twice the arithmetic on the whole matrices, and is slower still on one state's strip. So
both products are built from one tile of 6 rows by 16 columns, which is the most that AVX2's registers hold.
The tile is written in LLVM's portable vector instructions, as the compiler does not find it in plain loops.
"""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import extending, types
from numba.core import cgutils

from lipwire.arrays import Floats, Ints
from lipwire_export.hmm.recursions import LANES, compiled

_ROWS = 6
# numba's annotations do not describe these as they are called.
_intrinsic: Any = extending.intrinsic
_emit: Any = cgutils


@_intrinsic  # type: ignore[untyped-decorator]
def _tile(
    typing: Any, left: Any, row: Any, first: Any, end: Any, right: Any, column: Any, out: Any, out_column: Any
) -> Any:
    """`left[:, first:end] @ right[first:end]`, for 6 rows from `row` and 16 columns from `column`.

    They go to `out` at `out_column`. Rows past the last are left out, but columns are not checked.
    """
    if any(matrix.layout != "C" or matrix.dtype != types.float32 for matrix in (left, right, out)):
        return None
    vector = ir.VectorType(ir.FloatType(), LANES)

    def generate(context: Any, code: Any, signature: Any, values: Any) -> None:
        _, row, first, end, _, column, _, out_column = values
        left, right, out = (
            (signature.args[n], context.make_array(signature.args[n])(context, code, values[n]))
            for n in (0, 4, 6)
        )

        def number_at(matrix: Any, *indices: Any) -> Any:
            return _emit.get_item_pointer(context, code, *matrix, indices)

        def vector_at(matrix: Any, *indices: Any) -> Any:
            return code.bitcast(number_at(matrix, *indices), vector.as_pointer())

        height = code.extract_value(left[1].shape, 0)
        below = (code.add(row, row.type(offset)) for offset in range(_ROWS))
        rows = [code.select(code.icmp_signed("<", each, height), each, row) for each in below]
        totals = [_emit.alloca_once_value(code, vector(None)) for _ in rows]
        with _emit.for_range(code, end, start=first) as loop:
            terms = code.load(vector_at(right, loop.index, column), align=4)
            for each, total in zip(rows, totals, strict=True):
                factor = code.insert_element(
                    vector(None), code.load(number_at(left, each, loop.index)), _emit.int32_t(0)
                )
                factors = code.shuffle_vector(factor, factor, ir.VectorType(_emit.int32_t, LANES)(None))
                product = code.fmul(factors, terms, flags=["contract"])
                code.store(code.fadd(code.load(total), product, flags=["contract"]), total)
        for each, total in zip(rows, totals, strict=True):
            code.store(code.load(total), vector_at(out, each, out_column), align=4)

    index = types.intp
    return types.void(left, index, index, index, right, index, out, index), generate


@compiled
def band_scores(parameters: Floats, by_time: Floats, states: int) -> Floats:
    """(gaussians, cells) from (gaussians, width) and (times, width, LANES); undefined off the band."""
    gaussians, width = parameters.shape
    times, mixtures = len(by_time), gaussians // states
    scores = np.empty((gaussians, times * LANES), np.float32)
    for time in range(times):
        lowest, highest = max(states - times + time, 0), min(time, states - 1)
        for row in range(lowest * mixtures, (highest + 1) * mixtures, _ROWS):
            _tile(parameters, row, 0, width, by_time[time], 0, scores, time * LANES)
    return scores


@compiled
def add_occupied(sums: Floats, occupancy: Floats, by_cell: Floats, spans: Ints) -> None:
    """sums += occupancy @ by_cell, where a state's occupancy is zero outside its span of cells.

    `by_cell` is padded to a multiple of LANES columns.
    """
    gaussians, width = sums.shape
    mixtures = gaussians // len(spans)
    found = np.empty((gaussians, by_cell.shape[1]), np.float32)
    for row in range(0, gaussians, _ROWS):
        owners = spans[row // mixtures : (row + _ROWS - 1) // mixtures + 1]
        first, end = owners[:, 0].min(), owners[:, 1].max()
        for column in range(0, width, LANES):
            _tile(occupancy, row, first, end, by_cell, column, found, column)
    for row in range(gaussians):
        for column in range(width):
            sums[row, column] += found[row, column]
