"""Turn a frame's raw arrays into 8-bit views that share the reference camera's pixels."""

import math
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from quadfusion_ros.sensors.alignment import Aligner
from quadfusion_ros.sensors.config import AlignmentConfig
from quadfusion_ros.sensors.frame import Frame, Sensor
from quadfusion_ros.sensors.freezes import PictureHistory
from quadfusion_ros.sensors.homography import size_of
from quadfusion_ros.sensors.limits import check_image_size
from quadfusion_ros.sensors.normalise import ThermalNormaliser, event_picture

_DEFAULT_PERIOD = 0.04  # seconds between frames that have no stamp


@dataclass(frozen=True, eq=False)
class View:
    """One sensor's picture, as the network and people see it."""

    image: np.ndarray  # uint8: H×W×3 for RGB, else H×W; for events, 128 is no event
    to_reference: np.ndarray | None  # 3×3, between pixel centres; None when unknown
    stale: bool = False  # frozen, so it shows the past
    repeated: bool = False  # `image` is the very array of this sensor's previous view
    age: float = 0.0  # seconds by which the picture is older than the frame's stamp

    @cached_property
    def is_blank(self) -> bool:
        """Whether it is of one grey. A few pixels nearly always settle that."""
        return not (np.ptp(self.image[::32, ::32]) or np.ptp(self.image))

    @cached_property
    def from_reference(self) -> np.ndarray:
        assert self.to_reference is not None
        return cv2.invert(np.asarray(self.to_reference, float))[1]  # NumPy's is slower


@dataclass(frozen=True, eq=False)
class AlignedFrame:
    """Every sensor's view of one moment."""

    size: tuple[int, int]  # the reference camera's width and height
    stamp: float
    views: dict[Sensor, View]

    @cached_property
    def usable(self) -> dict[Sensor, View]:
        """The views that may be fused, in `Sensor` order."""
        views = self.views.items()
        return {s: view for s, view in views if view.to_reference is not None and not view.stale}


class FrameAligner:
    """Aligns consecutive frames."""

    def __init__(self, config: AlignmentConfig) -> None:
        self._aligner = Aligner(config)
        self._thermal = ThermalNormaliser()
        self._histories = {sensor: PictureHistory(sensor) for sensor in Sensor}
        self._pictures: dict[Sensor, np.ndarray] = {}
        self._first_ages: dict[Sensor, float] = {}  # of each picture, when it was new
        self._built: WeakKeyDictionary[Frame, AlignedFrame] = WeakKeyDictionary()
        self._latest: AlignedFrame | None = None

    def build(self, frame: Frame) -> AlignedFrame:
        """A `Frame` object that was built before gives the same result, and changes nothing.

        Without a stamp, that holds only twice in a row: later, it counts as a new moment.
        """
        aligned = self._built.get(frame)
        if aligned is None or (frame.stamp is None and aligned is not self._latest):
            aligned = self._built[frame] = self._latest = self._build(frame)
        return aligned

    def _build(self, frame: Frame) -> AlignedFrame:
        arrays = _checked_arrays(frame)
        if frame.stamp is None:
            stamp = (self._latest.stamp if self._latest else 0.0) + _DEFAULT_PERIOD
        elif not math.isfinite(stamp := float(frame.stamp)):
            raise ValueError(f"a frame's stamp must be a number of seconds, not {stamp}")
        homographies = self._aligner.align(frame, {s: size_of(a) for s, a in arrays.items()})
        repeated = {s: self._histories[s].repeats(array, stamp) for s, array in arrays.items()}
        aligned = {s: self._histories[s] for s in arrays if homographies[s] is not None}
        views = {}
        for sensor, array in arrays.items():
            if not repeated[sensor]:
                self._pictures[sensor] = self._picture(sensor, array)
                self._first_ages[sensor] = frame.ages.get(sensor, 0.0)
            others = {s: history for s, history in aligned.items() if s is not sensor}
            stale = self._histories[sensor].is_frozen(others)
            picture = self._pictures[sensor]
            age = self._first_ages[sensor] + self._histories[sensor].age
            views[sensor] = View(picture, homographies[sensor], stale, repeated[sensor], age)
        return AlignedFrame(self._aligner.size, stamp, views)

    def _picture(self, sensor: Sensor, array: np.ndarray) -> np.ndarray:
        if sensor is Sensor.RGB:
            return np.ascontiguousarray(array)
        return self._thermal(array) if sensor is Sensor.THERMAL else event_picture(array)


def _checked_arrays(frame: Frame) -> dict[Sensor, np.ndarray]:
    arrays = {}
    for sensor in Sensor:
        array = getattr(frame, sensor.value)
        if array is None:
            continue
        if not isinstance(array, np.ndarray):
            raise ValueError(f"{sensor.value} must be a NumPy array, not {type(array).__name__}")
        if sensor is Sensor.RGB:
            expected, valid = "H×W×3 uint8", array.shape[2:] == (3,) and array.dtype == np.uint8
        else:
            array = array[..., 0] if array.shape[2:] == (1,) else array
            expected, valid = "H×W real numbers", array.ndim == 2 and array.dtype.kind in "buif"
        if not valid:
            raise ValueError(
                f"{sensor.value} must be {expected}, not {array.dtype} of shape {array.shape}"
            )
        check_image_size(*size_of(array))
        arrays[sensor] = array
    if not arrays:
        raise ValueError("a frame needs at least one of rgb, thermal and events")
    return arrays
