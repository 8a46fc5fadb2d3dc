"""What it takes to make a kernel quick to call and to index. Nothing here changes a result."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba.extending
from llvmlite import ir
from numba.core import cgutils

from ..jit import Function, inline, kernel
from ..machine import Array
from .config import MAX_TILINGS

# Kernels call an intrinsic without its first argument, which a type checker cannot know.
intrinsic: Callable[[Any], Any] = numba.extending.intrinsic


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing. Without reference counts, an array argument costs a third as much."""
    dispatcher: Any = kernel(function)
    dispatcher.targetoptions["_nrt"] = False
    return dispatcher


def bound(call: partial[Any]) -> Callable[[], Any]:
    """The same call of a kernel, with its types looked up once and not every time."""
    dispatcher: Any = call.func
    return partial(dispatcher.compile(tuple(map(numba.typeof, call.args))), *call.args)


@intrinsic
def scratch_cells(context: Any, tilings: Any) -> Any:
    """An array for one sample's cells, on the calling kernel's stack."""
    kind = numba.types.Array(numba.uint32, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, item = context.make_array(kind)(context, builder), context.get_constant(numba.intp, 4)
        room = cgutils.alloca_once(builder, ir.IntType(32), size=MAX_TILINGS)
        context.populate_array(array, data=room, shape=arguments, strides=[item], itemsize=item, meminfo=None)
        return array._getvalue()

    return kind(numba.intp), generate


@intrinsic
def _opaque(context: Any, value: Any) -> Any:
    """The value itself, through an empty instruction that the optimiser cannot see into."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        call = builder.asm(ir.FunctionType(kind, [kind]), "", "=r,0", arguments, side_effect=False)
        call.attributes.add("readnone")
        call.attributes.add("nounwind")
        return call

    return value(value), generate


@inline
def active(cells: Array, k: int) -> Any:
    """`cells[k]`. Indexed plainly, LLVM fetches weights by vector gathers, which take up to twice as long."""
    return _opaque(cells[k])
