"""Make 8-bit pictures of thermal readings and event counts."""

import cv2
import numpy as np

from quadfusion_ros.kernels import kernel

_SAMPLES = 5000  # pixels from which a thermal image's range is judged
_RANKS = np.array([0.001, 0.02, 0.98, 0.999])
_SMOOTHING = 0.2
_MAX_STEP = 0.015  # of the range, a frame: under 4 grey levels
_TELEMETRY_ROWS = 4  # at most, above or below the picture: a Lepton has up to 3, a Boson 2
_PLAIN_TYPES = (np.uint8, np.uint16, np.int16, np.float32)


class ThermalNormaliser:
    """Stretches consecutive images linearly, over a range that outliers do not move."""

    def __init__(self) -> None:
        self._range: np.ndarray | None = None
        self._previous = np.empty(0)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        image = _without_telemetry(image)
        step = max(1, round((image.size / _SAMPLES) ** 0.5))
        sample = image[step // 2 :: step, step // 2 :: step].astype(float).ravel()
        sample[np.isinf(sample)] = np.nan
        values = np.sort(sample[~np.isnan(sample)])
        if not values.size:
            return np.full(image.shape, 128, np.uint8)
        wanted = _robust_range(values, image.dtype)
        if self._range is None or sample.shape != self._previous.shape:
            self._range = wanted
        else:
            self._range = _follow(
                self._range + _level_jump(sample - self._previous), wanted, values
            )
        self._previous = sample
        low, high = self._range.tolist()
        gain = 255 / (high - low)
        if image.dtype.kind == "f" or image.dtype not in _PLAIN_TYPES:
            # Subtract first: single precision cannot hold a small span on a large level.
            return _to_uint8(np.clip(image - low, 0, high - low).astype(np.float32), gain, 0.0)
        return _to_uint8(image, gain, -low * gain)


def picture_rows(image: np.ndarray) -> np.ndarray:
    """A thermal image without the rows that may hold the camera's telemetry words."""
    may_have_some = image.itemsize > 1 and len(image) >= 8 * _TELEMETRY_ROWS
    return image[_TELEMETRY_ROWS:-_TELEMETRY_ROWS] if may_have_some else image


def _without_telemetry(image: np.ndarray) -> np.ndarray:
    """Outer rows that are mostly far out of the picture's range repeat its nearest row."""
    if (picture := picture_rows(image)) is image:
        return image
    step = max(1, picture.shape[1] // 32)
    sample = picture[::step, ::step].astype(float)
    if not (values := np.sort(sample[np.isfinite(sample)])).size:
        return image
    low, high = _robust_range(values, image.dtype)

    def count(rows: np.ndarray) -> int:
        wild = (np.abs(rows.astype(float) - (low + high) / 2) > 1.5 * (high - low)).mean(axis=1)
        return int(np.flatnonzero(wild > 0.5).max(initial=-1)) + 1

    above, below = count(image[:_TELEMETRY_ROWS]), count(image[::-1][:_TELEMETRY_ROWS])
    if not above and not below:
        return image
    return np.pad(image[above : len(image) - below], [(above, below), (0, 0)], "edge")


def _robust_range(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype.kind == "b":
        return np.array([0.0, 1.0])
    lowest, low, high, highest = values[np.rint(_RANKS * (len(values) - 1)).astype(int)]
    # A small, very hot thing may saturate, but must not flatten everything else.
    margin = high - low or np.inf
    low, high = max(lowest, low - margin), min(highest, high + margin)
    # A blank scene must not become amplified noise.
    least = 1e-5 * abs(high) + 1e-9 if dtype.kind == "f" else 64 if dtype.itemsize == 1 else 16
    padding = max(least - (high - low), 0) / 2
    return np.array([low - padding, high + padding])


def _level_jump(change: np.ndarray) -> float:
    """By how much every pixel rose or fell together, as after a shutter."""
    change = change[np.isfinite(change)]
    agreeing = max(np.count_nonzero(change > 0), np.count_nonzero(change < 0))
    return float(np.median(change)) if agreeing > 0.9 * change.size else 0.0


def _follow(current: np.ndarray, wanted: np.ndarray, values: np.ndarray) -> np.ndarray:
    first, last = np.searchsorted(values, current[0]), np.searchsorted(values, current[1], "right")
    if last - first < len(values) / 4:  # another scene altogether
        return wanted
    limit = _MAX_STEP * (current[1] - current[0])
    return current + np.clip(_SMOOTHING * (wanted - current), -limit, limit)


def event_picture(counts: np.ndarray) -> np.ndarray:
    """128 where nothing fired, and white or black at the mean count of the pixels that did."""
    if counts.dtype not in _PLAIN_TYPES or counts.dtype.kind == "f":
        counts = np.nan_to_num(counts.astype(np.float32), copy=False, posinf=0, neginf=0)
    fired = cv2.countNonZero(counts)
    if not fired:
        return np.full(counts.shape, 128, np.uint8)
    return _to_uint8(counts, 127 * fired / cv2.norm(counts, cv2.NORM_L1), 128.0)


def _to_uint8(image: np.ndarray, gain: float, offset: float) -> np.ndarray:
    values = np.require(image, requirements=("C", "ALIGNED")).ravel()
    return _stretched(values, gain, offset).reshape(image.shape)


@kernel(*(f"(Array({np.dtype(kind)}, 1, 'C', readonly=True), f4, f4)" for kind in _PLAIN_TYPES))
def _stretched(values: np.ndarray, gain: float, offset: float) -> np.ndarray:
    """Rounded and saturated. NaN is black."""
    levels = np.empty(len(values), np.uint8)
    for index in range(len(values)):
        level = values[index] * gain + offset + np.float32(0.5)
        levels[index] = np.int32(min(level, np.float32(255)) if level > 0 else np.float32(0))
    return levels
