"""Axis-aligned boxes: x, y, width, height in pixels, where pixel i spans [i, i + 1)."""

import numpy as np
from numpy.typing import ArrayLike

Box = tuple[float, float, float, float]


def as_box(values: ArrayLike) -> Box:
    x, y, width, height = np.asarray(values, float).tolist()
    return x, y, width, height


def centre(boxes: ArrayLike) -> np.ndarray:
    array = np.asarray(boxes, float)
    return array[..., :2] + array[..., 2:] / 2


def centred(point: ArrayLike, size: ArrayLike) -> Box:
    """The box of a width and height around a point."""
    (x, y), (width, height) = np.asarray(point, float).tolist(), np.asarray(size, float).tolist()
    return x - width / 2, y - height / 2, width, height


def intersection(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """The boxes that two broadcastable arrays of boxes share; of zero size where none."""
    a, b = np.asarray(first, float), np.asarray(second, float)
    low = np.maximum(a[..., :2], b[..., :2])
    high = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    return np.concatenate([low, np.maximum(high - low, 0)], axis=-1)


def area(boxes: ArrayLike) -> np.ndarray:
    array = np.asarray(boxes, float)
    return array[..., 2] * array[..., 3]


def iou(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    shared = area(intersection(first, second))
    return shared / np.maximum(area(first) + area(second) - shared, 1e-12)


# The rest work on single boxes. They run many times a frame, so they avoid NumPy.


def overlap(first: Box, second: Box) -> float:
    """The `iou` of one pair."""
    shared = _shared_area(first, second)
    return shared / max(first[2] * first[3] + second[2] * second[3] - shared, 1e-12)


def are_apart(first: Box, second: Box, limit: float = 0.3) -> bool:
    """Whether they share less than `limit` of the smaller box."""
    return _shared_area(first, second) < limit * min(first[2] * first[3], second[2] * second[3])


def middle(box: Box) -> tuple[float, float]:
    return box[0] + box[2] / 2, box[1] + box[3] / 2


def moved_to(box: Box, x: float, y: float) -> Box:
    """A box of that size around a point."""
    return x - box[2] / 2, y - box[3] / 2, box[2], box[3]


def scaled(box: Box, factor: float) -> Box:
    """About its centre."""
    return moved_to((0, 0, factor * box[2], factor * box[3]), *middle(box))


def clipped(box: Box, size: tuple[int, int]) -> Box:
    """Its part in an image of that width and height; of zero size if there is none."""
    x, y = max(box[0], 0.0), max(box[1], 0.0)
    right, bottom = min(box[0] + box[2], size[0]), min(box[1] + box[3], size[1])
    return float(x), float(y), float(max(right - x, 0)), float(max(bottom - y, 0))


def _shared_area(first: Box, second: Box) -> float:
    width = min(first[0] + first[2], second[0] + second[2]) - max(first[0], second[0])
    height = min(first[1] + first[3], second[1] + second[3]) - max(first[1], second[1])
    return width * height if width > 0 and height > 0 else 0.0
