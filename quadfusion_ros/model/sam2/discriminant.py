"""Fit a linear filter that tells the target's features from those of its surroundings.

Memory attention was trained to match an object, and is as sure of a look-alike. This filter is
fitted to the scene at hand, so it knows what sets the target apart there.
"""

import torch
from torch import Tensor, nn

_RIDGE = 0.3  # of the features' mean variance
_ITERATIONS = 12
_TINY = 1e-12


class Discriminant(nn.Module):
    """Ridge regression over M windows, scaled so that the filter answers 1 on their targets."""

    def forward(self, coarse: Tensor, wanted: Tensor, weights: Tensor) -> tuple[Tensor]:
        """Features (B, M, N, C), where each target is (B, M, N; summing to 1), and what each
        window counts (B, M) → the filter, then each target (B, 1 + M, C). All are for features
        less their window's mean."""
        roots = (weights / weights.sum(1, keepdim=True)).sqrt()[..., None]
        centred = coarse - coarse.mean(2, keepdim=True)
        targets = (wanted[:, :, None] @ centred)[:, :, 0]
        target = (targets * roots * roots).sum(1, keepdim=True)
        tokens = (centred * roots[..., None]).flatten(1, 2)
        spread = tokens.transpose(1, 2) @ tokens
        identity = torch.eye(int(spread.shape[1]), device=spread.device)
        variance = (spread * identity).sum(1, keepdim=True).mean(2, keepdim=True)
        solution = _solve(spread / (variance + _TINY) + _RIDGE * identity, target)
        return (torch.cat([solution / (_dot(solution, target) + _TINY), targets], 1),)


def _solve(matrix: Tensor, residual: Tensor) -> Tensor:
    """By conjugate gradients, on row vectors: unlike a factorisation, they can be exported."""
    solution, direction, error = torch.zeros_like(residual), residual, _dot(residual, residual)
    for _ in range(_ITERATIONS):
        image = direction @ matrix
        step = error / (_dot(direction, image) + _TINY)
        solution, residual = solution + step * direction, residual - step * image
        error, last_error = _dot(residual, residual), error
        direction = residual + error / (last_error + _TINY) * direction
    return solution


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return first @ second.transpose(1, 2)
