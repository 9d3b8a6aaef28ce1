"""Between low-resolution masks and boxes. Boxes are in fractions of the mask's side."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from quadfusion_ros.boxes import Box, centre, centred, overlap
from quadfusion_ros.tracking.bases.sam2.components import components, extent

_FIT = 0.25  # what filling the box counts, beside the quality of a mask
_USUAL_MARGIN = 1.04  # how much larger than a mask's extent boxes are drawn
_OWN_MARGIN = 0.6  # how far one frame's margin is believed over the usual one


@dataclass(frozen=True)
class Margins:
    """How the user's first box lay around its mask, in units of the mask's extent."""

    shift: tuple[float, float] = (0.0, 0.0)
    scale: tuple[float, float] = (_USUAL_MARGIN, _USUAL_MARGIN)

    @classmethod
    def between(cls, logits: np.ndarray, box: Box) -> "Margins":
        tight = extent(logits)
        shift = _OWN_MARGIN * (centre(box) - centre(tight)) / tight[2:]
        scale = _USUAL_MARGIN * (np.divide(box[2:], tight[2:]) / _USUAL_MARGIN) ** _OWN_MARGIN
        return cls(tuple(shift.tolist()), tuple(scale.tolist()))

    def box(self, logits: np.ndarray) -> Box:
        x, y, width, height = extent(logits)
        middle = x + width * (0.5 + self.shift[0]), y + height * (0.5 + self.shift[1])
        return centred(middle, (width * self.scale[0], height * self.scale[1]))


def overlay(wide: np.ndarray, close: np.ndarray, zoom: float) -> np.ndarray:
    """One mask from those of a window and of its middle `zoom`."""
    cells = len(wide)
    inset = (cells - 1) / 2 * (1 - zoom)
    placement = np.array([[zoom, 0, inset], [0, zoom, inset]])
    close = cv2.warpAffine(close, placement, (cells, cells), borderValue=(-10.0,))
    return 0.6 * close + 0.4 * wide


def mask_of(
    box: Box, masks: Sequence[np.ndarray] | np.ndarray, qualities: np.ndarray
) -> tuple[np.ndarray, int]:
    """The mask that a box most likely means, kept within it, and which one that was.

    The best outline alone may be of a part, such as the glasses in a face.
    """
    whole_box = _filled(box, len(masks[0]))
    # Where nothing in the box stands out, the box itself is the target.
    options = [(0.0, 0, whole_box)]
    for choice, logits in enumerate(masks):
        for main, _ in components(np.minimum(logits, whole_box + 4))[:1]:
            if (fit := overlap(extent(main), box)) > 0.3:
                options.append((qualities[choice] + _FIT * fit, choice, main))
    _, choice, logits = max(options, key=lambda option: option[0])
    return logits, choice


def _filled(box: Box, cells: int) -> np.ndarray:
    """The logits of a mask that fills a box, or at least its middle cell."""
    offsets = (np.arange(cells)[:, None] + 0.5) / cells - centre(box)
    depth_x, depth_y = (np.maximum(np.divide(box[2:], 2) * cells, 0.6) - abs(offsets) * cells).T
    return (8 * np.minimum(depth_y[:, None], depth_x)).clip(-20, 20).astype(np.float32)
