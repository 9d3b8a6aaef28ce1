"""This process's place among those that torchrun started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

import torch
from torch import distributed

from quadfusion_ros.model.execution.device import choose_device

Value = TypeVar("Value")

_PATIENCE = timedelta(hours=12)  # the others wait while the first caches features or validates


@dataclass(frozen=True)
class Processes:
    rank: int
    count: int
    device: torch.device

    @property
    def first(self) -> bool:
        return self.rank == 0

    def share(self, value: Value) -> Value:
        """Wait for the first process, and return its value."""
        box = [value]
        if self.count > 1:
            distributed.broadcast_object_list(box)
        return box[0]

    @contextmanager
    def first_goes_first(self) -> Iterator[None]:
        if not self.first:
            self.share(None)
        yield
        if self.first:
            self.share(None)


@contextmanager
def join_processes(device_name: str) -> Iterator[Processes]:
    """It may be nested, so that several runs share one group: joining twice is unreliable."""
    count = int(os.environ.get("WORLD_SIZE", 1))
    # Before any GPU is tried, or every process would hold memory on the first one.
    if count > 1 and device_name.startswith(("auto", "cuda")) and torch.cuda.is_available():
        device_name = f"cuda:{os.environ['LOCAL_RANK']}"
    device = choose_device(device_name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if count == 1:
        yield Processes(0, 1, device)
        return
    if distributed.is_initialized():
        yield Processes(distributed.get_rank(), count, device)
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield Processes(distributed.get_rank(), count, device)
        distributed.barrier()
    finally:
        distributed.destroy_process_group()
