"""Mamba's selective scan over several orders of the same tokens, on interchangeable back ends.

Along each order, with a state of `states` numbers per channel that starts at zero:

    state = exp(delta * rate) * state + delta * write * value
    output = sum(read * state)

Mamba's paper calls value, rate, write and read u, A, B and C.
"""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from subprocess import CalledProcessError

import torch
from torch import Tensor

from quadfusion_ros.errors import SetupError

_MODULES = {
    "reference": "reference",
    "parallel": "parallel",
    "numba": "cpu",
    "triton": "gpu",
    "mamba_ssm": "mamba",
}
BACKENDS = tuple(_MODULES)


def selective_scan(
    values: Tensor,
    delta: Tensor,
    rate: Tensor,
    write: Tensor,
    read: Tensor,
    orders: Tensor,
    backend: str = "auto",
) -> Tensor:
    """Scan along every order, and return each token's outputs summed over the orders.

    All tensors hold their tokens in place; only `orders` says in which sequence they are visited.
    The state is always kept in fp32.

    Args:
        values: (batch, tokens, channels), which is also the result's shape and type.
        delta: (batch, orders, tokens, channels), not negative. Zero leaves the state unchanged.
        rate: (orders, states, channels), negative.
        write: (batch, orders, tokens, states).
        read: (batch, orders, tokens, states).
        orders: (orders, tokens), int64; each row is a permutation.
        backend: `auto` or one of `BACKENDS`.
    """
    # A trace cannot see inside the compiled kernels, and would store their result as a constant.
    name = "parallel" if torch.jit.is_tracing() else choose_backend(backend, values.device)
    scan = import_module(f"{__name__}.{_MODULES[name]}").scan
    inputs = (tensor.float() for tensor in (values, delta, rate, write, read))
    with torch.autocast(values.device.type, enabled=False):
        return scan(*inputs, orders).to(values.dtype)


@cache
def choose_backend(backend: str, device: torch.device) -> str:
    """Resolve `auto`, and refuse a back end that cannot run on the device."""
    if backend == "auto":
        preferred = ("numba", "triton", "mamba_ssm", "parallel")
        return next(name for name in preferred if not obstacle(name, device))
    if backend not in BACKENDS:
        raise ValueError(f"scan_backend must be auto or one of {BACKENDS}, not {backend!r}")
    if reason := obstacle(backend, device):
        raise SetupError(f"the {backend} scan {reason}; set scan_backend to auto")
    return backend


def obstacle(backend: str, device: torch.device) -> str:
    """Why a back end cannot run on a device; empty if it can."""
    if backend in ("reference", "parallel"):
        return ""
    needed = "cpu" if backend == "numba" else "cuda"
    if device.type != needed:
        return f"runs on {needed}, not on {device}"
    if not find_spec(backend):
        return "is not installed"
    if backend == "mamba_ssm" and not find_spec("selective_scan_cuda"):
        return "was installed without its CUDA extension"
    return _triton_obstacle() if backend == "triton" else ""


def _triton_obstacle() -> str:
    """CUDA builds of torch bring Triton, but not what it needs to build its own launcher."""
    try:
        import_module("triton.runtime").driver.active.get_current_target()
    except (RuntimeError, AssertionError, OSError, CalledProcessError) as error:
        return f"needs a C compiler, Python's headers and libcuda.so ({error})"
    return ""
