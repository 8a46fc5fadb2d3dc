"""Keeps LLVM from vector gathers. It changes no result, and makes second-layer recall twice as fast."""

from collections.abc import Callable
from typing import Any

import numba.extending
from llvmlite import ir

from ..jit import inline
from ..machine import Array

# Kernels call an intrinsic without its first argument, which a type checker cannot know.
intrinsic: Callable[[Any], Any] = numba.extending.intrinsic


@intrinsic
def _opaque(context: object, value: Any) -> Any:
    """The value itself, through an empty instruction that the optimiser cannot see into."""

    def generate(context: object, builder: Any, signature: object, arguments: Any) -> Any:
        kind = arguments[0].type
        call = builder.asm(ir.FunctionType(kind, [kind]), "", "=r,0", arguments, side_effect=False)
        call.attributes.add("readnone")
        call.attributes.add("nounwind")
        return call

    return value(value), generate


@inline
def active(cells: Array, sample: int, k: int) -> Any:
    """`cells[sample, k]`. Indexed plainly, LLVM would gather the weights of several cells at once."""
    return _opaque(cells[sample, k])
