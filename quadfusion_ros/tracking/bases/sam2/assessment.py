"""Judge which sensors show a target, and let those remember it."""

from collections.abc import Mapping

import numpy as np
import torch

from quadfusion_ros.boxes import Box
from quadfusion_ros.model.sam2.steps import Sam2Steps
from quadfusion_ros.sensors.frame import Sensor
from quadfusion_ros.tracking.bases.sam2.decoder_output import prompted, read_back
from quadfusion_ros.tracking.bases.sam2.encoder import Encoding, SensorState
from quadfusion_ros.tracking.bases.sam2.response import footprint
from quadfusion_ros.tracking.bases.sam2.sensor_memory import (
    Assessment,
    SensorMemory,
    SensorSample,
    no_evidence,
)
from quadfusion_ros.tracking.window import Window


def remember(
    steps: Sam2Steps,
    state: SensorState,
    window: Window,
    box: Box,
    shares: Mapping[Sensor, float],
    tracked: np.ndarray | None = None,
) -> set[Sensor]:
    """Offer the target in `box` to the memories of the sensors in `shares`, and return those
    that show it. `tracked` is its mask, if there is one yet."""
    encodings = state.encodings[window]
    place = footprint(window.to_fractions(box), steps.grid)
    assessments = dict.fromkeys(shares, Assessment())
    if len(encodings) > 1:
        rows = [
            _assess(steps, encodings[s], state.memories.get(s), window, box, place, tracked)
            for s in shares
        ]
        assessments = {
            s: Assessment(*row.tolist()) for s, row in zip(shares, read_back(*rows), strict=True)
        }
    shown = set()
    for sensor, now in assessments.items():
        sample = SensorSample(encodings[sensor].coarse, place)
        if sensor not in state.memories:
            state.memories[sensor] = SensorMemory(steps, sensor, sample, now.clarity, now.clarity)
            shows = state.memories[sensor].is_clear
        else:
            rival = max((x.clarity for s, x in assessments.items() if s != sensor), default=0)
            shows = state.memories[sensor].offer(sample, now, rival, shares[sensor])
        if shows or shares[sensor] > 0.5:
            shown.add(sensor)
    return shown


def _assess(
    steps: Sam2Steps,
    encoding: Encoding,
    memory: SensorMemory | None,
    window: Window,
    box: Box,
    place: np.ndarray,
    tracked: np.ndarray | None,
) -> torch.Tensor:
    masks = prompted(steps, encoding.features, [window], box)
    _, filters = memory.evidence if memory else no_evidence(encoding.coarse)
    (assessment,) = steps.assess(
        *(masks.logits, masks.qualities, encoding.coarse, encoding.pixels),
        torch.tensor([window.to_fractions(box)]),
        torch.from_numpy(place)[None],
        masks.logits[:, 0] if tracked is None else torch.from_numpy(tracked)[None],
        filters,
    )
    return assessment[0]
