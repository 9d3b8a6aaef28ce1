"""Hold a box against what a sentence says beside its noun, whichever detector found the box."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from quadfusion_ros.boxes import Box, as_box, centre, iou, scaled
from quadfusion_ros.grounding.choice import SIDES, Referent, chance, sigmoid
from quadfusion_ros.grounding.colours import colour_evidence
from quadfusion_ros.grounding.parser.sentence import ColourAttribute, Relation, Sentence
from quadfusion_ros.grounding.vocabulary import is_detectable

# The fit of a relation from which it holds, and from which it may hold. Among COCO's people, the
# first is reached by under a tenth of those who have no such thing with them.
_SEEN, _SUSPECTED = 0.42, 0.25
_ANY_COMPANY = 0.1  # what a box keeps of its merit with no landmark near
_FRAMINGS = (0.85, 1.0, 1.15)  # times a box's sides: two detections of one thing differ so much


class Judge(NamedTuple):
    """What a detector can say of one box and its surroundings."""

    # In each view that was taken of the box: a noun's boxes, and their log-odds.
    landmarks: Callable[[str], list[tuple[np.ndarray, np.ndarray]]]
    is_a: Callable[[str], float]  # the chance that the box holds what another noun names
    likeness: Callable[[Sentence], float]  # to the whole phrase, beyond its noun


def referent(
    sentence: Sentence, box: Box, evidence: float, rgb: np.ndarray | None, judge: Judge
) -> Referent:
    """`rgb` is the reference image, if colours can be read from it."""
    fits, needed = [], []
    for relation in sentence.relations:
        views = _fits(relation, box, rgb, judge)
        # What the target has is in every view of it; what is merely near may be in none but the
        # widest, and some way off.
        fits.append(float(np.mean(views)) if relation.kind == "with" else max(views))
        if is_detectable(relation.landmark):
            needed.append(fits[-1] if relation.kind == "with" else fits[-1] ** 0.5)
    return Referent(
        box,
        float(evidence),
        _colour(rgb, box, sentence.attributes),
        judge.likeness(sentence),
        float(np.prod([_ANY_COMPANY + fit for fit in fits])),
        _reaches(min(needed), _SEEN) if needed else 1.0,
        tuple(_excluded(one, sentence, box, rgb, judge) for one in sentence.exclusions),
        tuple(map(judge.likeness, sentence.exclusions)),
    )


def closeness(box: Box, landmarks: np.ndarray, relation: str) -> np.ndarray:
    """From 0 to 1: how well a box stands in that relation to each landmark."""
    offsets = centre(box) - centre(landmarks)
    reaches = (np.array(box[2:]) + landmarks[:, 2:]) / 2 + 1
    gaps = np.linalg.norm(np.maximum(np.abs(offsets) - reaches, 0), axis=1)
    if relation == "with":
        fit = np.exp(-np.sum((offsets / reaches) ** 2, axis=1) - 4 * gaps / reaches.mean(axis=1))
    else:
        fit = np.exp(-gaps / (3 * reaches.mean(axis=1)))
    if relation in SIDES:
        fit *= sigmoid(8 * (offsets / reaches) @ SIDES[relation] - 1)
    return fit * (iou(box, landmarks) < 0.8)  # nothing is its own landmark


def _excluded(
    exclusion: Sentence, sentence: Sentence, box: Box, rgb: np.ndarray | None, judge: Judge
) -> float:
    """The chance that the box fits an exclusion. What cannot be seen is taken to fit."""
    fits = [
        _reaches(max(_fits(relation, box, rgb, judge)), _SUSPECTED)
        for relation in exclusion.relations
    ]
    if exclusion.noun != sentence.noun:
        fits.append(judge.is_a(exclusion.noun))
    framings = (scaled(box, scale) for scale in _FRAMINGS)
    colours = [_colour(rgb, framing, exclusion.attributes) for framing in framings]
    fits.append(max(chance(np.inf, colour) for colour in colours))
    return float(np.prod(fits))


def _fits(relation: Relation, box: Box, rgb: np.ndarray | None, judge: Judge) -> list[float]:
    """How well the relation holds in each view."""
    attributes = [ColourAttribute(relation.colours)] if relation.colours else []
    fits = []
    for boxes, evidence in judge.landmarks(relation.landmark):
        colours = [_colour(rgb, as_box(landmark), attributes) for landmark in boxes]
        chances = np.array([*map(chance, evidence, colours)])
        fits.append(float(np.max(chances * closeness(box, boxes, relation.kind), initial=0)))
    return fits


def _reaches(fit: float, level: float) -> float:
    return fit**6 / (fit**6 + level**6)


def _colour(rgb: np.ndarray | None, box: Box, attributes: list[ColourAttribute]) -> float | None:
    return None if rgb is None else colour_evidence(rgb, box, attributes)
