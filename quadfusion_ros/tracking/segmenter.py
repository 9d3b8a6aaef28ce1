"""The object under a point where no detector knows it: SAM 2.1's masks in windows of all sizes."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch

from quadfusion_ros.boxes import Box, area, as_box, centred, clipped, intersection
from quadfusion_ros.grounding.match import off_centre
from quadfusion_ros.model.execution.runtime import Runtime
from quadfusion_ros.model.sam2.prompts import PromptSteps
from quadfusion_ros.sensors.aligned_frame import AlignedFrame, View
from quadfusion_ros.sensors.frame import Sensor
from quadfusion_ros.tracking.request import MIN_BOX_SIDE, Point
from quadfusion_ros.tracking.window import Window, crop

_ZOOM = 2.0  # from one window to the next
_LEAST_WINDOW = 64  # pixels
_MAX_WINDOWS = 5
_WHOLE = (1.4, 12.0)  # times a part's area; anything larger is its background
_LAST_RESORT = 0.05  # of the image's longer side
# Of a mask's quality, stability, being cut by its window, edges of the image reached, being a
# part, distance from the point, and log area. Chosen on points in photos and in videos.
_WEIGHTS = np.array([2.0, 2.0, -4.0, -1.0, -4.0, -6.0, 0.3])


class _Segment(NamedTuple):
    box: Box
    quality: float
    stability: float  # the share of the mask that outlasts a change of threshold
    is_cut: bool
    edges: int


class Segmenter:
    """Use it inside `Runtime.running`."""

    def __init__(self, sam2_model: str, runtime: Runtime) -> None:
        self._steps, self._device = PromptSteps(sam2_model, runtime), runtime.device
        # Compile and capture the steps now.
        self._masks(View(np.zeros((8, 8), np.uint8), np.eye(3)), Window(0, 0, 8), (4, 4))

    def object_at(self, aligned: AlignedFrame, point: Point) -> Box:
        views = {s: view for s, view in aligned.usable.items() if s is not Sensor.EVENTS}
        segments = [
            segment
            for view in (views or aligned.usable).values()
            for window in _windows(point, aligned.size)
            for logits, quality in self._masks(view, window, point)
            if (segment := _segment(logits, quality, window, point, aligned.size))
        ]
        if not segments:
            side = max(_LAST_RESORT * max(aligned.size), 2 * MIN_BOX_SIDE)
            return clipped(centred(point, (side, side)), aligned.size)
        boxes, quality, stability, is_cut, edges = map(np.array, zip(*segments, strict=True))
        growth = area(boxes) / area(boxes)[:, None]
        is_within = area(intersection(boxes[:, None], boxes)) > 0.85 * area(boxes)[:, None]
        wholes = is_within & (growth > _WHOLE[0]) & (growth < _WHOLE[1]) & ~is_cut
        is_part = np.max(wholes * (quality * stability) ** 2, axis=1)
        place = off_centre(boxes, point), np.log(area(boxes))
        return segments[
            np.argmax(_WEIGHTS @ (quality, stability, is_cut, edges, is_part, *place))
        ].box

    def _masks(
        self, view: View, window: Window, point: Point
    ) -> Iterator[tuple[np.ndarray, float]]:
        fractions = torch.tensor([[window.to_fractions((*point, 0, 0))[:2]]])
        masks = self._steps.masks(crop(view, [window], self._steps.size, self._device), fractions)
        return zip(masks.logits[0].cpu().numpy(), masks.qualities[0].tolist(), strict=True)


def _windows(point: Point, size: tuple[int, int]) -> list[Window]:
    """The whole image, and ever smaller squares around the point."""
    side = float(np.sqrt(size[0] * size[1]))
    windows = [Window(0, 0, side, size[1] / side)]
    zoom = max(_ZOOM, (side / _LEAST_WINDOW) ** (1 / (_MAX_WINDOWS - 1)))
    while (side := side / zoom) >= _LEAST_WINDOW - 1:
        x, y = np.clip(np.subtract(point, side / 2), 0, np.maximum(np.subtract(size, side), 0))
        windows.append(Window(x, y, side))
    return windows


def _segment(
    logits: np.ndarray, quality: float, window: Window, point: Point, size: tuple[int, int]
) -> _Segment | None:
    """The piece of a mask that lies under the point, if one does."""
    logits = cv2.resize(logits, None, fx=2, fy=2)
    cells = len(logits)
    _, labels, stats, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
    x, y = np.multiply(window.to_fractions((*point, 0, 0))[:2], cells).astype(int)
    near = labels[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3].astype(int)
    if not near.any():
        return None
    fractions = stats[int(np.bincount(near[near > 0]).argmax()), :4] / cells
    box = intersection(window.from_fractions(as_box(fractions)), (0, 0, *size))
    if min(box[2:]) < MIN_BOX_SIDE:
        return None
    at_rim = _gaps(fractions, (1, 1)) < 1.5 / cells
    at_edge = _gaps(box, size) < 0.015 * max(size)
    stability = (logits > 1).sum() / (logits > -1).sum()
    return _Segment(as_box(box), quality, stability, any(at_rim & ~at_edge), int(at_edge.sum()))


def _gaps(box: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.concatenate([box[:2], size - box[:2] - box[2:]])
