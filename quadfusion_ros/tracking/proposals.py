"""What a past frame says about the present one: where to look, and what is only scenery."""

import math
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from quadfusion_ros.boxes import Box, are_apart, area, centre, centred
from quadfusion_ros.sensors.aligned_frame import AlignedFrame, View
from quadfusion_ros.tracking.bases.interface import Candidate
from quadfusion_ros.tracking.descriptors import masked_crop
from quadfusion_ros.tracking.window import Window, crop_on_host, shrunk

_TARGET_SIDE = 16  # pixels that the target is shrunk to
_MAX_SIDE = 400  # of the shrunk frame
_MIN_PATCH = 7
_MIN_MATCH = 0.3  # worth a look
_COLOUR_WEIGHT = 0.5
_BINS = 16  # for each of red, green and blue
_RARITY = 20  # how much commoner on the target than in the frame a colour must be, to count half
_CELLS = 24  # along a box that is compared with its own past
_UNCHANGED = 0.9  # their correlation; a target that has come to that place stays under it


class Keyframe:
    """A frame in which the target was clearly seen. Nothing is computed until a search needs it."""

    def __init__(self, aligned: AlignedFrame, candidate: Candidate) -> None:
        self.stamp, self.box, self._size = aligned.stamp, candidate.box, aligned.size
        self._sensor, self._candidate = (
            candidate.main_sensor,
            replace(candidate, observation=None, tokens=None),
        )
        view = aligned.views[self._sensor]
        self._view = replace(view, image=view.image.copy())  # the caller may reuse its buffer
        scale = min(_TARGET_SIDE / math.sqrt(area(self.box)), _MAX_SIDE / max(self._size), 1)
        self._side = max(round(scale * max(self._size)), 4 * _MIN_PATCH)
        self._scale = self._side / max(self._size)

    def proposals(self, aligned: AlignedFrame, count: int) -> list[Box]:
        """The places with most of the target's pattern and colours, best first."""
        view = aligned.usable.get(self._sensor)
        if view is None or aligned.size != self._size:
            return []
        picture, size = shrunk(view, self._size, self._side), self._patch.shape[::-1]
        scores = cv2.matchTemplate(self._detail(picture), self._patch, cv2.TM_CCOEFF_NORMED)
        scores *= self._patch.std() > 1  # a flat patch correlates perfectly with everything
        colour = cv2.blur(self._back_projection(picture), size, anchor=(0, 0))
        colour = colour[: scores.shape[0], : scores.shape[1]]
        scores += _COLOUR_WEIGHT * colour / max(float(colour.max()), 0.1)
        found, reach = [], np.multiply(size, 2) // 3
        for _ in range(count):
            _, score, _, corner = cv2.minMaxLoc(scores)
            if score < _MIN_MATCH:
                break
            found.append(centred((np.divide(size, 2) + corner) / self._scale, self.box[2:]))
            cv2.rectangle(scores, corner - reach, corner + reach, (-1,), cv2.FILLED)
        return found

    def held_already(self, aligned: AlignedFrame, box: Box) -> bool:
        """Whether what is in `box` was there in this frame too, beside the target: a parked car,
        a part of the robot, or text that the camera burns in."""
        view = aligned.usable.get(self._sensor)
        if view is None or aligned.size != self._size or not are_apart(box, self.box, 0.1):
            return False
        then, now = (_fine_detail(each, box) for each in (self._view, view))
        return bool((then * now).sum() > _UNCHANGED * np.sqrt((then**2).sum() * (now**2).sum()) + 1)

    @cached_property
    def _patch(self) -> np.ndarray:
        detail = self._detail(shrunk(self._view, self._size, self._side))
        wanted = np.maximum(np.rint(np.multiply(self.box[2:], 1.15 * self._scale)), _MIN_PATCH)
        size = np.minimum(wanted, detail.shape[::-1]).astype(int)
        return cv2.getRectSubPix(
            detail, size.tolist(), (centre(self.box) * self._scale - 0.5).tolist()
        )

    @cached_property
    def _histogram(self) -> np.ndarray:
        pixels, mask = masked_crop(self._view, self._candidate)
        return _histogram(pixels, mask.view(np.uint8))

    def _back_projection(self, picture: np.ndarray) -> np.ndarray:
        """From 0 to 1 for each pixel: how well its colour singles out the target."""
        odds = self._histogram / (self._histogram + _RARITY * _histogram(picture, None) + 1e-6)
        red, green, blue = cv2.split(picture // (256 // _BINS))
        return odds.take((red.astype(np.int16) * _BINS + green) * _BINS + blue)

    def _detail(self, picture: np.ndarray) -> np.ndarray:
        """Any two smooth slopes correlate, so only detail of the target's size is kept."""
        grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
        reach = max(round(self._scale * math.sqrt(area(self.box))), _MIN_PATCH) | 1
        return grey - cv2.blur(grey, (reach, reach))


def _fine_detail(view: View, box: Box) -> np.ndarray:
    """Without the slopes of light, which would correlate whatever stands in front of them."""
    pixels = crop_on_host(view, Window.of(box), _CELLS).astype(np.float32)
    return pixels - cv2.blur(pixels, (_CELLS // 2, _CELLS // 2))


def _histogram(pixels: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    counts = cv2.calcHist([pixels], [0, 1, 2], mask, [_BINS] * 3, [0, 256] * 3)
    return counts / max(counts.sum(), 1)
