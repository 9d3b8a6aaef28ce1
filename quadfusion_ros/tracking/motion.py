"""Where a target should be next, and how large."""

import math
from collections.abc import Iterable

from quadfusion_ros.boxes import Box, middle

Pair = tuple[float, float]  # along x and y; plain numbers are many times faster than NumPy's

# Time constants, in seconds.
_VELOCITY_MEMORY = 0.15
_INNOVATION_MEMORY = 0.3
_COASTING = 0.5  # over which an unseen target's velocity fades
# For growing, and for shrinking: a mask loses parts to every passing twig, and a size that gave
# in to that would make the whole target look swollen.
_USUAL_SIZE, _REPORTED_SIZE = (0.35, 1.0), (0.04, 0.12)

_JITTER, _WANDER = 0.15, 1.0  # target sizes, and those a second
_SWOLLEN = 1.2
_DOUBT = 0.8
_SMALLEST = 24  # pixels; a camera shakes a tiny target by no less than a small one


class Motion:
    """A smoothed position, velocity and size."""

    def __init__(self, box: Box, stamp: float) -> None:
        self.stamp = stamp
        self.innovation = 0.0  # pixels by which recent predictions have missed
        self._position = self._centre = middle(box)  # the latter is of the latest box
        self._velocity: Pair = (0.0, 0.0)
        self._usual_size = self._size = box[2:]

    @property
    def box(self) -> Box:
        """The latest box, steadied."""
        return *_plus(self._centre, self._size, -0.5), *self._size

    def predict(self, stamp: float) -> Box:
        travel = _COASTING * _gain(max(stamp - self.stamp, 0), _COASTING)
        position = _plus(self._position, self._velocity, travel)
        return *_plus(position, self._usual_size, -0.5), *self._usual_size

    def spread(self, stamp: float) -> float:
        """By how many target sizes a prediction for `stamp` is likely to miss."""
        size = max(math.sqrt(math.prod(self._usual_size)), _SMALLEST)
        return _JITTER + self.innovation / size + _WANDER * max(stamp - self.stamp, 0)

    def observe(self, box: Box, stamp: float, trust: float) -> None:
        """`trust`, from 0 to 1, is how far the box may move the usual size."""
        elapsed, size = stamp - self.stamp, box[2:]
        position, expected = middle(box), self.predict(stamp)
        if is_swollen(box, expected):
            # The target is somewhere in that box: most likely as near as can be to its course.
            misses, slacks = _plus(position, middle(expected), -1), _plus(size, expected[2:], -1)
            x, y = map(_limited, misses, slacks)
            position = _plus(position, (x, y), -_DOUBT)
        if elapsed > 0:
            miss = math.dist(position, middle(expected))
            self.innovation = max(miss, self.innovation * (1 - _gain(elapsed, _INNOVATION_MEMORY)))
            surprise = _plus(_plus(position, self._position, -1), self._velocity, -elapsed)
            rate = _gain(elapsed, _VELOCITY_MEMORY) / elapsed
            self._velocity = _plus(self._velocity, surprise, rate)
            self._usual_size = _resized(self._usual_size, size, elapsed, _USUAL_SIZE, trust)
            self._size = _resized(self._size, size, elapsed, _REPORTED_SIZE, 1)
        self._position, self._centre, self.stamp = position, middle(box), stamp

    def shift(self, pixels: Iterable[float]) -> None:
        x, y = map(float, pixels)
        self._position, self._centre = _plus(self._position, (x, y)), _plus(self._centre, (x, y))

    def zoom(self, factor: float) -> None:
        self._usual_size = _times(self._usual_size, (factor, factor))
        self._size = _times(self._size, (factor, factor))

    def rescale(self, factors: Pair) -> None:
        """The image has changed size."""
        pairs = self._position, self._centre, self._velocity, self._usual_size, self._size
        self._position, self._centre, self._velocity, self._usual_size, self._size = (
            _times(pair, factors) for pair in pairs
        )


def is_swollen(box: Box, expected: Box) -> bool:
    """Whether a box is so much larger than expected that it may hold a neighbour too."""
    return box[2] * box[3] > _SWOLLEN * expected[2] * expected[3]


def distance(first: Box, second: Box) -> float:
    """Between two boxes' centres, in sizes of the second."""
    across, down = (first[i] - second[i] + (first[i + 2] - second[i + 2]) / 2 for i in (0, 1))
    return math.hypot(across, down) / max(math.sqrt(second[2] * second[3]), _SMALLEST)


def _resized(size: Pair, seen: Pair, elapsed: float, time_constants: Pair, trust: float) -> Pair:
    """`size`, after the part of its change to `seen` that is taken now."""
    width, height = (
        old * (new / old) ** (trust * _gain(elapsed, time_constants[int(new <= old)]))
        for old, new in zip(size, seen, strict=True)
    )
    return width, height


def _limited(miss: float, slack: float) -> float:
    """To half of the `slack`, either way."""
    return math.copysign(min(abs(miss), max(slack, 0) / 2), miss)


def _plus(pair: Pair, other: Pair, factor: float = 1) -> Pair:
    return pair[0] + factor * other[0], pair[1] + factor * other[1]


def _times(pair: Pair, factors: Pair) -> Pair:
    return pair[0] * factors[0], pair[1] * factors[1]


def _gain(elapsed: float, time_constant: float) -> float:
    return -math.expm1(-elapsed / time_constant)
