"""How the background has moved between frames: its shift and its zoom."""

import cv2
import numpy as np

from quadfusion_ros.boxes import Box, centre, centred
from quadfusion_ros.sensors.aligned_frame import AlignedFrame
from quadfusion_ros.sensors.frame import Sensor
from quadfusion_ros.tracking.window import shrunk

_SIDE = 128  # pixels that a frame is shrunk to
_SAME_PLACE = 0.1  # the height of a correlation's peak
_CORNERS, _MIN_CORNERS = 40, 8
_MIN_ZOOM = 0.03  # in one frame; the usual size follows anything slower by itself
_PATIENCE = 2.0  # seconds for which a reference that matches nothing is kept, as under a cover


class CameraMotion:
    """Remembering a frame is cheap, so the shift is computed only for those who ask."""

    def __init__(self, aligned: AlignedFrame, sensor: Sensor, box: Box) -> None:
        self.remember(aligned, sensor, box)

    def remember(self, aligned: AlignedFrame, sensor: Sensor, box: Box | None) -> None:
        """Take this frame as the reference. `box` is the target's."""
        self._sensor, self._box, self._size, self._stamp = sensor, box, aligned.size, aligned.stamp
        self._picture = shrunk(aligned.views[sensor], aligned.size, _SIDE)

    def shift(self, aligned: AlignedFrame) -> np.ndarray | None:
        """In pixels since the reference, which this frame then replaces; None if they differ."""
        if self._sensor not in aligned.usable or aligned.size != self._size:
            self.remember(aligned, next(iter(aligned.usable)), None)
            return None
        scale, before = _SIDE / max(self._size), _detail(self._picture)
        if self._box:  # on a plain background, any look-alike would pass for the target's spot
            hole = centred(centre(self._box) * scale, np.multiply(self._box[2:], 1.2) * scale + 6)
            cv2.rectangle(before, [*map(round, hole)], (0,), cv2.FILLED)
        picture = shrunk(aligned.views[self._sensor], aligned.size, _SIDE)
        shift, response = cv2.phaseCorrelate(before, _detail(picture))
        if response > _SAME_PLACE or abs(aligned.stamp - self._stamp) > _PATIENCE:
            self._picture, self._box, self._stamp = picture, None, aligned.stamp
        return np.divide(shift, scale) if response > _SAME_PLACE else None

    def zoom(self, aligned: AlignedFrame) -> float:
        """By how much the whole picture has grown since the reference; 1 unless that is plain."""
        if self._sensor not in aligned.usable or aligned.size != self._size:
            return 1.0
        pictures = self._picture, shrunk(aligned.views[self._sensor], aligned.size, _SIDE)
        before, now = (cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in pictures)
        corners = cv2.goodFeaturesToTrack(before, _CORNERS, 0.02, 6)
        if corners is None or len(corners) < _MIN_CORNERS:
            return 1.0
        moved, *_ = cv2.calcOpticalFlowPyrLK(before, now, corners, corners.copy(), winSize=(11, 11))
        matrix, inliers = cv2.estimateAffinePartial2D(corners, moved, ransacReprojThreshold=1)
        if matrix is None or inliers.sum() < max(_MIN_CORNERS, len(corners) / 2):
            return 1.0
        factor = float(np.hypot(*matrix[0, :2]))
        return factor if abs(factor - 1) > _MIN_ZOOM else 1.0


def _detail(picture: np.ndarray) -> np.ndarray:
    """Padded, so that large shifts do not wrap around."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
    below, beside = (side // 2 + 1 for side in grey.shape)
    detail = grey - cv2.blur(grey, (7, 7))
    return cv2.copyMakeBorder(detail, 0, below, 0, beside, cv2.BORDER_CONSTANT)
