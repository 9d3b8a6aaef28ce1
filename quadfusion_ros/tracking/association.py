"""From a window's candidates to objects, and from objects to the tracklets they continue."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from quadfusion_ros.boxes import Box, are_apart, as_box, middle, moved_to, overlap
from quadfusion_ros.tracking.bases.interface import Candidate
from quadfusion_ros.tracking.descriptors import Descriptor
from quadfusion_ros.tracking.evidence import LINK_WEIGHTS, link_cues
from quadfusion_ros.tracking.motion import Motion, distance
from quadfusion_ros.tracking.settings import DecisionSettings

_AGREEMENT = 0.1  # the gap in merit at which another mask of an object counts 1/e as much
# Log odds off the link of any tracklet but the target's, and again off a distractor's.
_UNWATCHED, _KNOWN = 1.0, 0.7
_EXIT, _EXIT_TIME = 8.0, 0.2  # what was cut by the image's edge and then unseen has mostly left
_CUT_MEMORY = 0.5  # seconds; the last sliver of a thing may be shaped like the whole
_MIN_INTERVAL = 0.03  # seconds
_MAX_OBJECTS = 3  # in one window


@dataclass(frozen=True, eq=False)
class Measurement:
    """One object in one frame, and what its looks say."""

    box: Box
    score: float  # the network's
    descriptor: Descriptor
    evidence: float  # the log-likelihood ratio that it is the target
    inside: float = 1.0  # the part of it that is in the image


@dataclass(eq=False)
class Tracklet:
    """One object over time."""

    last: Measurement
    motion: Motion
    camera: np.ndarray  # the background's total shift when it was last seen
    log_odds: float = 0.0  # that it is the target
    likeness: float = 0.0  # the running mean of its evidence
    nearness: float = 0.0  # 1 if it came up just where and when the target vanished
    doubt: float = 0.0  # 1 just after a weak link, at which it may have changed objects
    distractor: bool = False  # it is known not to be
    marked: float = np.inf  # its likeness when it was last seen beside the target
    cut: float = 0.0  # the part of it that the image's edge has lately cut off
    unreachable: bool = False  # it appeared where the target could not have been
    followed: float = -np.inf  # when it last had a window of its own
    learnt: float = -np.inf  # when its looks were last stored
    born: float = field(init=False)

    def __post_init__(self) -> None:
        self.born = self.seen

    @property
    def seen(self) -> float:
        return self.motion.stamp

    @property
    def probability(self) -> float:
        return 0.0 if self.distractor else probability_of(self.log_odds)

    def extend(self, new: Measurement, stamp: float, camera: np.ndarray) -> None:
        expected, *turned = self.places(stamp, camera)
        if turned and distance(new.box, turned[0]) < distance(new.box, expected):
            self.motion.shift(camera - self.camera)  # or a jerk would pass for its velocity
        self.last, self.camera = new, camera
        self.motion.observe(new.box, stamp, new.score)

    def weigh_look(self, elapsed: float, linked: float, settings: DecisionSettings) -> float:
        """Take the latest look into `likeness`, and return how much of a look it counts for."""
        self.cut = max(self.cut * math.exp(-elapsed / _CUT_MEMORY), 1 - self.last.inside)
        # Frames in quick succession repeat each other, unless they may be of another object. A
        # poor view says little.
        weight = min(elapsed / settings.look_time + 1 - linked, 0.5) * self.last.inside**2
        weight *= min(self.last.score / settings.clear_score, 1)
        self.likeness += weight * (self.last.evidence - self.likeness)
        return weight

    def places(self, stamp: float, camera: np.ndarray) -> list[Box]:
        """Where it is if it kept its course in the image, and if the camera has turned from it."""
        expected, (across, down) = self.motion.predict(stamp), (camera - self.camera).tolist()
        if not (across or down):
            return [expected]
        x, y = middle(self.motion.box)
        return [expected, moved_to(expected, x + across, y + down)]

    def link_cues(
        self, measurements: Sequence[Measurement], stamp: float, camera: np.ndarray
    ) -> list[list[float]]:
        places, spread = self.places(stamp, camera), self.motion.spread(stamp)
        elapsed = max(stamp - self.seen, _MIN_INTERVAL)
        return [
            link_cues(
                min(distance(new.box, place) for place in places),
                *(spread, places[0], new.box, self.last.descriptor, new.descriptor, elapsed),
                new.evidence - self.likeness,
            )
            for new in measurements
        ]


def link_probabilities(
    tracklets: Sequence[Tracklet],
    measurements: Sequence[Measurement],
    stamp: float,
    camera: np.ndarray,
    leader: Tracklet | None,
    upset: float,
) -> np.ndarray:
    """The chance that each tracklet (row) is continued by each measurement (column).

    Each pair competes with the others of its row and its column, as in cheap JPDA.
    """
    cues = [tracklet.link_cues(measurements, stamp, camera) for tracklet in tracklets]
    shape = len(tracklets), len(measurements), len(LINK_WEIGHTS)
    logits = np.reshape(cues, shape) @ LINK_WEIGHTS
    evidence = np.array([new.evidence for new in measurements])
    for row, tracklet in zip(logits, tracklets, strict=True):
        # The weights are fitted on targets. Anything else is seen too seldom to be followed as
        # firmly, and is not continued by something that looks far more like the target.
        if tracklet is not leader:
            row -= _UNWATCHED + _KNOWN * tracklet.distractor
            row -= np.maximum(evidence - tracklet.likeness - upset, 0)
        if stamp - tracklet.seen > _EXIT_TIME:
            row -= _EXIT * tracklet.cut
    odds = np.exp(logits)
    return odds / (1 + odds.sum(0) + odds.sum(1, keepdims=True) - odds)


def distinct_objects(candidates: Sequence[Candidate], expected: Box) -> list[Candidate]:
    """One candidate for each object in a window, best first, with the mean box of its masks."""
    ranked = sorted(((c.merit(expected), c) for c in candidates), key=lambda pair: -pair[0])
    chosen: list[tuple[float, Candidate]] = []
    for merit, candidate in ranked:
        if all(are_apart(candidate.box, other.box) for _, other in chosen):
            chosen.append((merit, candidate))
    objects, boxes = [], [candidate.box for _, candidate in ranked]
    for best, candidate in chosen[:_MAX_OBJECTS]:
        weights = [
            math.exp(min(merit - best, 0) / _AGREEMENT) * (overlap(other.box, candidate.box) > 0.3)
            for merit, other in ranked
        ]
        objects.append(replace(candidate, box=as_box(np.dot(weights, boxes) / sum(weights))))
    return objects


def probability_of(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
