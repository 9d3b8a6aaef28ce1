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


def centred(middle: ArrayLike, size: ArrayLike) -> Box:
    """The box of a width and height around a point."""
    return as_box(np.concatenate([np.subtract(middle, np.divide(size, 2)), size]))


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
