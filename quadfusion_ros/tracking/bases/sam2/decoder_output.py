"""What the SAM 2 base saw in each window of a batch, brought to the host."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from quadfusion_ros.boxes import Box
from quadfusion_ros.model.sam2.decoder import Masks
from quadfusion_ros.model.sam2.encoder import Features
from quadfusion_ros.model.sam2.steps import Sam2Steps
from quadfusion_ros.sensors.frame import Sensor
from quadfusion_ros.tracking.bases.sam2.encoder import FusedFeatures
from quadfusion_ros.tracking.bases.sam2.memory import Mix
from quadfusion_ros.tracking.bases.sam2.response import Response
from quadfusion_ros.tracking.window import Window


@dataclass(frozen=True, eq=False)
class DecoderOutput:
    """One window. Tensors stay on their device, and keep their batch axis of one."""

    window: Window
    features: Features
    sources: dict[Sensor, Tensor]  # the coarse features of the sensors that see
    mix: Mix
    logits: np.ndarray  # of each mask
    qualities: np.ndarray
    presence: float
    pointers: Tensor
    response: Response


def decoder_outputs(
    fused: FusedFeatures, masks: Masks, discriminants: Tensor
) -> list[DecoderOutput]:
    """`discriminants` holds that of each window's target."""
    logits, qualities, presence, shares, sight, coarse, filters = read_back(
        *(masks.logits, masks.qualities, masks.presence.sigmoid()),
        *(fused.shares, fused.sight, fused.features.coarse, discriminants),
    )
    found = []
    for row, window in enumerate(fused.windows):
        own = slice(row, row + 1)
        seeing = zip(fused.sources.items(), sight[row] > 0.5, strict=True)
        mix = dict(zip(fused.sources, shares[row].tolist(), strict=True))
        output = DecoderOutput(
            window,
            Features(*(level[own] for level in fused.features)),
            {sensor: source[own] for (sensor, source), sees in seeing if sees},
            {sensor: mix.get(sensor, 0.0) for sensor in fused.present},
            logits[row],
            qualities[row],
            float(presence[row, 0]),
            masks.pointers[own],
            Response(coarse[row], filters[row]),
        )
        found.append(output)
    return found


def prompted(steps: Sam2Steps, features: Features, windows: Sequence[Window], box: Box) -> Masks:
    corners = torch.tensor([window.to_fractions(box) for window in windows]).reshape(-1, 2, 2)
    # One at a time, so that a CUDA graph of one size serves every use.
    rows = zip(*(x.split(1) for x in (*features, corners.cumsum(1))), strict=True)
    return Masks(*map(torch.cat, zip(*(steps.prompt(*row) for row in rows), strict=True)))


def read_back(*tensors: Tensor) -> list[np.ndarray]:
    """Bring several tensors to the host in one transfer."""
    if tensors[0].is_cpu:
        return [tensor.float().contiguous().numpy() for tensor in tensors]
    packed = torch.cat([tensor.flatten().float() for tensor in tensors]).cpu()
    parts = packed.split([tensor.numel() for tensor in tensors])
    return [part.reshape(x.shape).numpy() for part, x in zip(parts, tensors, strict=True)]
