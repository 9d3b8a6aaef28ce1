"""Boxes from the user's own detector, matched to a sentence by their class names."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from quadfusion_ros.boxes import Box, as_box, clipped
from quadfusion_ros.grounding.choice import meant
from quadfusion_ros.grounding.match import Match, contains, is_held, off_centre
from quadfusion_ros.grounding.parser.clauses import names_person
from quadfusion_ros.grounding.parser.sentence import ANYTHING, Sentence
from quadfusion_ros.grounding.pictures import clear_rgb
from quadfusion_ros.grounding.qualifiers import Judge, referent
from quadfusion_ros.grounding.vocabulary import GROUPS, canonical
from quadfusion_ros.sensors.aligned_frame import AlignedFrame

_BAR, _SURE = 0.25, 0.5  # scores that start a track: on further frames, and at once
_MAX_CANDIDATES = 64
_LEAST_SIDE = 2  # pixels
_ANY_PERSON = ("person", "human", "pedestrian", "someone", "somebody")


@dataclass(frozen=True)
class Detection:
    """One object that a detector found. A bad value raises ValueError."""

    box: Box  # x, y, width, height in the reference camera's pixels
    class_name: str
    score: float = 1.0  # 0 to 1

    def __post_init__(self) -> None:
        values = np.asarray(self.box, float)
        if values.shape != (4,) or not np.isfinite(values).all() or values[2:].min() < 0:
            raise ValueError(f"a detection's box is x, y, width and height, not {self.box!r}")
        if not isinstance(self.class_name, str):
            raise ValueError(f"a detection's class name must be text, not {self.class_name!r}")
        if not 0 <= self.score <= 1:
            raise ValueError(f"a detection's score must be from 0 to 1, not {self.score!r}")
        object.__setattr__(self, "box", as_box(values))


def is_named(class_name: str, noun: str) -> bool:
    """Whether a thing of a detector's class may be called by a sentence's noun."""
    name, wanted = canonical(class_name), canonical(noun)
    if wanted == ANYTHING or name in GROUPS.get(wanted, ()):
        return True
    if names_person(name) and names_person(wanted):
        # Most detectors know only "person", so that is also the worker and the woman.
        return name in _ANY_PERSON or wanted in _ANY_PERSON or _is_sort_of(wanted, name)
    # "Ball" names a "sports ball", and "delivery truck" a "truck", but "dog" no "hot dog".
    return _is_sort_of(wanted, name) or _is_sort_of(name, wanted)


def _is_sort_of(specific: str, general: str) -> bool:
    return f" {specific}".endswith(f" {general}")


def matches_among(
    detections: Sequence[Detection],
    aligned: AlignedFrame,
    sentence: Sentence,
    held: Sequence[Box] = (),
) -> list[Match]:
    """What a sentence may mean among the user's detections, best first."""

    def named(noun: str) -> list[Detection]:
        return [found for found in detections if is_named(found.class_name, noun)]

    def landmarks(noun: str) -> list[tuple[np.ndarray, np.ndarray]]:
        found = sorted(named(noun), key=lambda one: -one.score)[:_MAX_CANDIDATES]
        return [(np.reshape([one.box for one in found], (-1, 4)), np.array([*map(_odds, found)]))]

    rgb, referents = clear_rgb(aligned), []
    for found in sorted(named(sentence.noun), key=lambda one: -one.score)[:_MAX_CANDIDATES]:
        box = clipped(found.box, aligned.size)
        if min(box[2:]) >= _LEAST_SIDE:
            judge = Judge(landmarks, partial(is_named, found.class_name), lambda _: 0.0)
            referents.append(referent(sentence, box, _odds(found), rgb, judge))
    return [
        Match(one.box, one.chance, _BAR, one.chance >= _SURE, one.evidence)
        for one in meant(referents, sentence, aligned.size, _BAR)
        if not is_held(one.box, held)
    ]


def detection_at(detections: Sequence[Detection], point: ArrayLike) -> Box | None:
    """Of the boxes that hold a point, the one that it lies most nearly in the middle of."""
    boxes = [d.box for d in detections if d.score >= _BAR and min(d.box[2:]) >= _LEAST_SIDE]
    under = np.reshape(boxes, (-1, 4))
    under = under[contains(under, point)]
    return as_box(under[off_centre(under, point).argmin()]) if len(under) else None


def _odds(detection: Detection) -> float:
    score = np.clip(detection.score, 0.001, 0.999)
    return float(np.log(score / (1 - score)))
