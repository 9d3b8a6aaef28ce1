"""Compile the small loops that run in every frame, where NumPy's cost per call would dominate."""

from collections.abc import Callable
from typing import TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable)

BOX = "UniTuple(f8, 4)"  # in a signature


def kernel(*signatures: str) -> Callable[[Function], Function]:
    """Compiles on import and keeps the result on disk, so that no frame waits for the compiler.

    A kernel holds the GIL: winning it back from a busy thread takes longer than the loop.
    """
    compile_ = njit(
        [*signatures], cache=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"}
    )
    return cast(Callable[[Function], Function], compile_)
