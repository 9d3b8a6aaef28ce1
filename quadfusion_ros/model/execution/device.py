"""Choose the device, the runtime, the precision and the window size."""

import re
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import torch

from quadfusion_ros.config import TrackerConfig
from quadfusion_ros.errors import SetupError

WINDOW_SIZES = {"fast": 256, "accurate": 384}
DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
# A discrete card's driver, and a Jetson's.
NVIDIA_DEVICE_FILES = (Path("/dev/nvidia0"), Path("/dev/nvhost-gpu"), Path("/dev/nvgpu"))


@dataclass(frozen=True)
class Placement:
    """A config's `auto` values, resolved for this machine."""

    device: torch.device
    runtime: str
    precision: str
    window_size: int

    def __str__(self) -> str:
        how = "CUDA graphs" if self.device.type == "cuda" and self.runtime == "torch" else None
        return f"{self.window_size} px on {self.device}, {how or self.runtime} {self.precision}"


def place(config: TrackerConfig) -> Placement:
    device = choose_device(config.device)
    on_gpu = device.type == "cuda"
    runtime, precision, preset = config.runtime, config.precision, config.preset
    on_cpu_provider = config.onnx_provider == "CPUExecutionProvider"
    if runtime == "auto":
        needs_onnx = precision == "int8" or not on_cpu_provider
        needs_torch = on_gpu or precision in ("fp16", "bf16") or not _has_onnx_runtime()
        runtime = "torch" if needs_torch and not needs_onnx else "onnx"
    if runtime == "onnx" and not _has_onnx_runtime():
        raise SetupError("this needs ONNX Runtime 1.17 or later: pip install -U onnxruntime")
    if precision == "auto":
        if runtime == "onnx":
            precision = "int8" if on_cpu_provider else "fp32"
        else:
            precision = "fp16" if on_gpu else "bf16" if cpu_has("avx512_bf16") else "fp32"
    offered = ("fp32", "int8") if runtime == "onnx" else tuple(DTYPES)
    if precision not in offered:
        raise ValueError(f"precision must be {' or '.join(offered)} when runtime is {runtime}")
    if preset == "auto":
        discrete = on_gpu and not torch.cuda.get_device_properties(device).is_integrated
        preset = "accurate" if discrete else "fast"
    return Placement(device, runtime, precision, WINDOW_SIZES[preset])


def choose_device(name: str) -> torch.device:
    """The device for `auto`, `cpu`, `cuda` or `cuda:N`. A GPU is never silently left unused."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise ValueError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}")
    if name == "cpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        if any(file.exists() for file in NVIDIA_DEVICE_FILES):
            raise SetupError(_unusable("it has no working CUDA"))
        if name != "auto":
            raise SetupError(f"device is {name}, but this machine has no NVIDIA GPU; set it to cpu")
        return torch.device("cpu")
    device = torch.device("cuda", int(name.partition(":")[2] or 0))
    if device.index >= (count := torch.cuda.device_count()):
        raise SetupError(f"device is {name}, but this machine's GPUs end at cuda:{count - 1}")
    try:
        torch.ones(1, device=device).add_(1).item()
    except RuntimeError as error:
        raise SetupError(_unusable(str(error).splitlines()[0])) from error
    return device


def cpu_has(*flags: str) -> bool:
    """Whether the processor has any of these features, as Linux names them."""
    listing = Path("/proc/cpuinfo")
    return listing.exists() and not set(flags).isdisjoint(listing.read_text().split())


def _has_onnx_runtime() -> bool:
    """Beside Ubuntu 22.04's NumPy, pip can only install one that is too old for our graphs."""
    if find_spec("onnxruntime") is None:
        return False
    version = import_module("onnxruntime").__version__
    return tuple(map(int, version.split(".")[:2])) >= (1, 17)


def _unusable(reason: str) -> str:
    return (
        f"This machine has an NVIDIA GPU that torch {torch.__version__} cannot use: {reason}. "
        "Install a CUDA build of torch that fits the driver (on a Jetson, NVIDIA's build for "
        "your JetPack), or set device to cpu."
    )
