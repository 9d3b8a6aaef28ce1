"""The connected parts of a mask, and their extents, in fractions of the mask's side."""

import numpy as np

from quadfusion_ros.boxes import Box
from quadfusion_ros.kernels import kernel

_MIN_PART = 0.15  # of the largest part's area; anything smaller is a speck
_MAX_PARTS = 3
_MAX_GAP = 0.5  # of the largest part's side; parts that lie farther apart are separate objects


def components(logits: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """The objects that a mask may mean, each with its share of the mask.

    A mask in pieces is either one object behind something, or the target and its neighbours.
    """
    labels, stats = _label(logits)
    if len(stats) <= 1:
        return [(logits, 1.0)] * len(stats)
    areas = [area for area, *_ in stats]
    largest = sorted(range(len(areas)), key=lambda part: -areas[part])[:_MAX_PARTS]
    parts = [part for part in largest if areas[part] >= _MIN_PART * areas[largest[0]]]
    groups = [[part] for part in parts]
    _, lefts, tops, rights, bottoms = zip(*(stats[part] for part in parts), strict=True)
    if len(parts) > 1 and _are_near(lefts, rights) and _are_near(tops, bottoms):
        groups.insert(0, parts)
    return [
        (_only(logits, labels, np.array(group)), sum(areas[part] for part in group) / sum(areas))
        for group in groups
    ]


def _are_near(starts: tuple[int, ...], ends: tuple[int, ...]) -> bool:
    sizes = [end - start for start, end in zip(starts, ends, strict=True)]
    return max(ends) - min(starts) - sum(sizes) < _MAX_GAP * max(sizes)


@kernel("(f4[:, ::1],)")
def _label(logits: np.ndarray) -> tuple[np.ndarray, list[tuple[int, int, int, int, int]]]:
    """Each cell's part, or -1; and each part's area, left, top, right and bottom."""
    height, width = logits.shape
    labels, queue = np.full(logits.shape, -1, np.int32), np.empty((logits.size, 2), np.int64)
    stats = [(0, 0, 0, 0, 0) for _ in range(0)]  # typed for Numba
    for (row, column), logit in np.ndenumerate(logits):
        if not logit > 0 or labels[row, column] >= 0:
            continue
        labels[row, column], queue[0, 0], queue[0, 1] = len(stats), column, row
        done, area = 0, 1
        while done < area:
            x, y = queue[done, 0], queue[done, 1]
            done += 1
            for j in range(max(y - 1, 0), min(y + 2, height)):
                for i in range(max(x - 1, 0), min(x + 2, width)):
                    if logits[j, i] > 0 and labels[j, i] < 0:
                        labels[j, i], queue[area, 0], queue[area, 1] = len(stats), i, j
                        area += 1
        xs, ys = queue[:area, 0], queue[:area, 1]
        stats.append((area, int(xs.min()), row, int(xs.max()) + 1, int(ys.max()) + 1))
    return labels, stats


@kernel("(f4[:, ::1], i4[:, ::1], i8[::1])")
def _only(logits: np.ndarray, labels: np.ndarray, parts: np.ndarray) -> np.ndarray:
    kept = -np.abs(logits)
    for part in parts:
        for at, label in np.ndenumerate(labels):
            if label == part:
                kept[at] = logits[at]
    return kept


@kernel("(f4[::1],)")
def _span(profile: np.ndarray) -> tuple[float, float]:
    """Where the profile first and last crosses zero."""
    inside, cells = np.flatnonzero(profile > 0), len(profile)
    if not len(inside):
        raise ValueError("an empty mask has no extent")
    first, last = inside[0], inside[-1]
    before = profile[first] / (profile[first] - profile[first - 1]) if first else 0.5
    after = profile[last] / (profile[last] - profile[last + 1]) if last + 1 < cells else 0.5
    return (first + 0.5 - before) / cells, (last + 0.5 + after) / cells


@kernel("(f4[:, ::1],)")
def extent(logits: np.ndarray) -> Box:
    """The box of a non-empty mask, finer than one cell."""
    columns, rows = logits[0].copy(), logits[:, 0].copy()
    for (row, column), logit in np.ndenumerate(logits):
        columns[column], rows[row] = max(columns[column], logit), max(rows[row], logit)
    (left, right), (top, bottom) = _span(columns), _span(rows)
    return left, top, right - left, bottom - top
