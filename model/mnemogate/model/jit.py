"""How kernels are compiled, cached and spread over cores."""

import functools
import hashlib
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import register_jitable
from numpy.typing import NDArray

from .storage import cache_directory

_NUMBA_SETTINGS: Any = numba.config  # its attributes are made at run time
# Below about a millisecond of work, starting threads costs more than it saves.
_OPERATIONS_PER_THREAD = 1_000_000
_COMPILING: set[str] = set()  # the modules that have a kernel or an inline function


class _Cache(FunctionCache):
    """numba's own cache raises for ever on a file that was cut short. This one compiles again."""

    def load_overload(self, sig: object, target_context: object) -> object:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise anything
            self.flush()
            return None


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with numba, without the GIL, and cache on disk."""
    # numba checks only the kernel's own file for changes, so the folder's name covers its callees.
    _COMPILING.add(function.__module__)
    default = _NUMBA_SETTINGS.CACHE_DIR
    _NUMBA_SETTINGS.CACHE_DIR = str(cache_directory("numba") / _sources_digest(function.__module__))
    try:
        dispatcher: Any = numba.njit(nogil=True, error_model="numpy")(function)
        dispatcher._cache = _Cache(function)
        return cast(Function, dispatcher)
    finally:
        _NUMBA_SETTINGS.CACHE_DIR = default


def lean_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that allocates nothing. Without reference counts, an array argument costs a third as much."""
    dispatcher: Any = kernel(function)
    dispatcher.targetoptions["_nrt"] = False  # a private flag of numba's
    return dispatcher


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call a function that stays plain Python for NumPy arrays and Amaranth values."""
    _COMPILING.add(function.__module__)
    return cast(Function, register_jitable(forceinline=True, error_model="numpy")(function))


def bound(call: functools.partial[Any]) -> Callable[[], Any]:
    """The same call of a kernel, with its types looked up once and not every time."""
    dispatcher: Any = call.func
    return functools.partial(dispatcher.compile(tuple(map(numba.typeof, call.args))), *call.args)


def packed(values: object, number: type) -> NDArray[Any]:
    """One memory layout for all callers, so that each kernel compiles once."""
    array: NDArray[Any] = np.asarray(values, number, order="C")
    return array if array.flags.behaved else array.copy()


def in_parallel(work: Callable[[slice], object], rows: int, operations_per_row: int) -> None:
    """Call `work` on slices that cover `rows`, on as many threads as pay. NUMBA_NUM_THREADS caps them."""
    threads = min(
        _NUMBA_SETTINGS.NUMBA_NUM_THREADS, rows, rows * operations_per_row // _OPERATIONS_PER_THREAD
    )
    if threads <= 1:
        work(slice(0, rows))
        return
    first, *others = (slice(rows * part // threads, rows * (part + 1) // threads) for part in range(threads))
    running = [_pool(os.getpid()).submit(work, part) for part in others]
    work(first)
    for future in running:
        future.result()


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One per process: threads do not survive a fork."""
    return ThreadPoolExecutor(_NUMBA_SETTINGS.NUMBA_NUM_THREADS)


@functools.cache
def _sources_digest(module: str) -> str:
    """Of a module, and of every module that it takes compiled code from, however indirectly."""
    found, waiting = {__name__}, [module]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += _COMPILING.intersection(map(_home, vars(sys.modules[name]).values()))
    sources = (Path(str(sys.modules[name].__file__)).read_bytes() for name in sorted(found))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:16]


def _home(value: object) -> str | None:
    if isinstance(value, ModuleType):
        return value.__name__
    is_code = isinstance(value, FunctionType | numba.core.dispatcher.Dispatcher)
    return value.__module__ if is_code else None
