"""Replay a step as a CUDA graph, captured once for each input shape."""

from functools import cache

import torch
from torch import Tensor

from quadfusion_ros.errors import SetupError
from quadfusion_ros.model.execution import Step

BATCH_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24)


class GraphStep:
    """Pads or splits a batch to one of a few sizes: each graph keeps its memory for good."""

    def __init__(self, name: str, plain: Step, device: torch.device, pool: object) -> None:
        self._name, self._plain, self._device, self._pool = name, plain, device, pool
        self._graphs: dict[tuple, tuple[torch.cuda.CUDAGraph, list[Tensor], tuple]] = {}

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        count = len(inputs[0])
        if count > BATCH_SIZES[-1]:
            parts = zip(*(tensor.split(BATCH_SIZES[-1]) for tensor in inputs), strict=True)
            return tuple(map(torch.cat, zip(*(self(*part) for part in parts), strict=True)))
        batch = next(size for size in BATCH_SIZES if size >= count)
        key = (batch, *(tensor.shape[1:] for tensor in inputs))
        with torch.cuda.device(self._device):
            if key not in self._graphs:
                rows = torch.arange(batch, device=self._device) % count
                self._graphs[key] = self._capture([x.to(self._device)[rows] for x in inputs])
            graph, slots, outputs = self._graphs[key]
            for slot, tensor in zip(slots, inputs, strict=True):
                slot[:count].copy_(tensor, non_blocking=True)
            graph.replay()
            # The graphs share one memory pool, so the next replay of any may overwrite these.
            return tuple(output[:count].clone() for output in outputs)

    def _capture(self, slots: list[Tensor]) -> tuple[torch.cuda.CUDAGraph, list[Tensor], tuple]:
        # Libraries set themselves up on first use, which cannot be captured.
        expected = self._plain(*slots)
        graph, stream = torch.cuda.CUDAGraph(), _capture_stream(self._device, self._pool)
        # Grounding may be using the GPU from another thread.
        with torch.cuda.graph(graph, self._pool, stream, capture_error_mode="thread_local"):  # type: ignore[arg-type]
            outputs = self._plain(*slots)
        graph.replay()
        require_same(self._name, outputs, expected)
        return graph, slots, outputs


@cache
def _capture_stream(device: torch.device, pool: object) -> torch.cuda.Stream:
    """One for each pool, because torch's own stays on the first GPU that was used, and because
    deleting a graph frees the cuBLAS workspace of every graph captured on its stream."""
    return torch.cuda.Stream(device)


def require_same(name: str, replayed: tuple[Tensor, ...], plain: tuple[Tensor, ...]) -> None:
    """Stop rather than track with a graph that computes something else, or with NaN."""
    for ours, theirs in zip(replayed, plain, strict=True):
        error = (ours.float() - theirs.float()).abs().max()
        if not error <= 0.02 * theirs.float().abs().max() + 1e-3:
            raise SetupError(
                f"The CUDA graph of the {name} step differs from the plain step by {error:.3g}. "
                "Try precision fp32, or another build of torch."
            )
