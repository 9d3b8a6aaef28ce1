"""Read the discriminant's answer for a window. Boxes are in fractions of that window."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from quadfusion_ros.boxes import Box, are_apart, centred
from quadfusion_ros.kernels import BOX, kernel

_SPREAD = 0.25  # of a box's sides
_PLACES, _COARSE_PLACES = 64, 32  # along a side, where a peak is looked for
_ALIKE = 0.5  # of the target's own likeness
_KINSHIP = (0.45, 0.72)  # the best cosine with a memory: of a foreign thing, and of the target
_HOMING = 0.3  # what a place loses for lying one target's size from the expected one


class Response:
    def __init__(self, coarse: np.ndarray, discriminant: np.ndarray) -> None:
        """A window's features (N, C), and what `Discriminant` gave for a target."""
        self.features = coarse
        self._grid = math.isqrt(len(coarse))
        self._filter, self._targets = discriminant[0], discriminant[1:]

    @cached_property
    def _cells(self) -> np.ndarray:
        return _answers(self.features, self._filter)

    def at(self, box: Box) -> float:
        """About 1 on the target as it is remembered, and 0 on its background."""
        return float(footprint(box, self._grid) @ self._cells)

    def kinship(self, box: Box) -> float:
        """From 0 for a foreign thing to 1 for one like the target. The filter alone knows only
        what was around the target, and may answer to anything new."""
        cosine = _best_cosine(self.features, footprint(box, self._grid), self._targets)
        return min(max((cosine - _KINSHIP[0]) / (_KINSHIP[1] - _KINSHIP[0]), 0.0), 1.0)

    def peak(self, expected: Box) -> Box:
        """The expected box, moved to where the answer is highest."""
        answers = _pooled(self._cells, expected, _PLACES)
        return centred(_best_place(answers, expected), expected[2:])

    def look_alikes(self, box: Box, known: list[Box]) -> Iterator[Box]:
        """Boxes of that size on whatever else has the target's features, most alike first."""
        alike = _pooled(_cosines(self.features, self._targets[0]), box, _COARSE_PLACES)
        for _, x, y in sorted(_local_peaks(alike), reverse=True):
            other = centred((x, y), box[2:])
            whole = not are_apart(other, (0, 0, 1, 1), 0.8)
            if whole and all(are_apart(other, taken) for taken in known):
                yield other


@kernel("(f8, f8, i8)")
def _bell(middle: float, side: float, grid: int) -> np.ndarray:
    offsets = (np.arange(grid) + 0.5) / grid - middle
    bell = np.exp(-0.5 * (offsets / max(_SPREAD * side, 0.5 / grid)) ** 2)
    return bell / (bell.sum() + 1e-12)


@kernel(f"({BOX}, i8)")
def footprint(box: Box, grid: int) -> np.ndarray:
    """Weights over the cells, row by row, that peak in the middle of a box and sum to 1."""
    x, y, width, height = box
    columns, rows = _bell(x + width / 2, width, grid), _bell(y + height / 2, height, grid)
    weights = np.empty(grid * grid, np.float32)
    for row, column in np.ndindex(grid, grid):
        weights[row * grid + column] = rows[row] * columns[column]
    return weights


@kernel("(f4[::1], f4[::1])")
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    """Not BLAS, which would leave threads spinning on the cores that the network needs."""
    total = np.float32(0)
    for index in range(len(first)):
        total += first[index] * second[index]
    return float(total)


@kernel("(f4[:, ::1], f4[::1])")
def _weighted_sum(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    total = np.zeros(rows.shape[1], np.float32)
    for row in range(len(rows)):
        for column in range(len(total)):
            total[column] += weights[row] * rows[row, column]
    return total


@kernel("(f4[:, ::1], f4[::1])")
def _answers(features: np.ndarray, filter_: np.ndarray) -> np.ndarray:
    """For each token less the window's mean."""
    answers = np.empty(len(features), np.float32)
    for index in range(len(features)):
        answers[index] = _dot(features[index], filter_)
    return answers - np.float32(answers.mean())


@kernel("(f4[:, ::1], f4[::1], f4[:, ::1])")
def _best_cosine(features: np.ndarray, place: np.ndarray, targets: np.ndarray) -> float:
    pooled = _weighted_sum(features, place - np.float32(place.sum() / len(place)))
    length, best = _dot(pooled, pooled), -1.0
    for index in range(len(targets)):
        target = targets[index]
        best = max(best, _dot(target, pooled) / (math.sqrt(length * _dot(target, target)) + 1e-9))
    return best


@kernel("(f4[:, ::1], f4[::1])")
def _cosines(features: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Of each token less the window's mean."""
    mean = _weighted_sum(features, np.full(len(features), 1 / len(features), np.float32))
    cosines, length = np.empty(len(features), np.float32), math.sqrt(_dot(target, target)) + 1e-9
    for index in range(len(features)):
        token = features[index] - mean
        cosines[index] = _dot(token, target) / length / (math.sqrt(_dot(token, token)) + 1e-9)
    return cosines


@kernel(f"(f4[::1], {BOX}, i8)")
def _pooled(cells: np.ndarray, box: Box, places: int) -> np.ndarray:
    """The cells under the `footprint` of a box of that size, at each of places × places."""
    grid = round(math.sqrt(len(cells)))
    columns, pooled = np.empty((grid, places), np.float32), np.empty((places, places), np.float32)
    for place in range(places):
        for cell, weight in enumerate(_bell((place + 0.5) / places, box[2], grid)):
            columns[cell, place] = weight
    for place in range(places):
        rows = _bell((place + 0.5) / places, box[3], grid).astype(np.float32)
        line = _weighted_sum(cells.reshape(grid, grid), rows)
        for column, answer in enumerate(_weighted_sum(columns, line)):
            pooled[place, column] = answer
    return pooled


@kernel(f"(f4[:, ::1], {BOX})")
def _best_place(answers: np.ndarray, expected: Box) -> tuple[float, float]:
    left, top, width, height = expected
    best, place, step = -math.inf, (0.5, 0.5), 1 / len(answers)
    for (row, column), answer in np.ndenumerate(answers):
        x, y = (column + 0.5) * step, (row + 0.5) * step
        away = ((x - left - width / 2) ** 2 + (y - top - height / 2) ** 2) / (width * height)
        if answer - _HOMING * away > best:
            best, place = answer - _HOMING * away, (x, y)
    return place


@kernel("(f4[:, ::1],)")
def _local_peaks(alike: np.ndarray) -> list[tuple[float, float, float]]:
    """The height, x and y of each that is high enough."""
    least, step, peaks = _ALIKE * alike.max(), 1 / len(alike), []
    for (row, column), height in np.ndenumerate(alike):
        around = alike[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
        if height > least and height == around.max():
            peaks.append((height, (column + 0.5) * step, (row + 0.5) * step))
    return peaks
