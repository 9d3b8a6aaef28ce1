"""What the SAM 2 base saw in each window of a batch, brought to the host."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from quadfusion_ros.model.sam2.decoder import Masks
from quadfusion_ros.model.sam2.encoder import Features
from quadfusion_ros.sensors.frame import Sensor
from quadfusion_ros.tracking.response import Response
from quadfusion_ros.tracking.sam2_memory import Mix
from quadfusion_ros.tracking.sam2_senses import Percept
from quadfusion_ros.tracking.window import Window


@dataclass(frozen=True, eq=False)
class Glance:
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


def glances(percept: Percept, masks: Masks, discriminants: Tensor) -> list[Glance]:
    """`discriminants` holds that of each window's target."""
    logits, qualities, presence, shares, sight, coarse, filters = read_back(
        *(masks.logits, masks.qualities, masks.presence.sigmoid()),
        *(percept.shares, percept.sight, percept.features.coarse, discriminants),
    )
    found = []
    for row, window in enumerate(percept.windows):
        own = slice(row, row + 1)
        seeing = zip(percept.sources.items(), sight[row] > 0.5, strict=True)
        mix = dict(zip(percept.sources, shares[row].tolist(), strict=True))
        glance = Glance(
            window,
            Features(*(level[own] for level in percept.features)),
            {sensor: source[own] for (sensor, source), sees in seeing if sees},
            {sensor: mix.get(sensor, 0.0) for sensor in percept.present},
            logits[row],
            qualities[row],
            float(presence[row, 0]),
            masks.pointers[own],
            Response(coarse[row], filters[row]),
        )
        found.append(glance)
    return found


def read_back(*tensors: Tensor) -> list[np.ndarray]:
    """Bring several tensors to the host in one transfer."""
    packed = torch.cat([tensor.flatten().float() for tensor in tensors]).cpu()
    parts = packed.split([tensor.numel() for tensor in tensors])
    return [part.reshape(x.shape).numpy() for part, x in zip(parts, tensors, strict=True)]
