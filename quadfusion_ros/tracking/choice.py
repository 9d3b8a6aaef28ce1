"""Choose one sighting among a window's."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from quadfusion_ros.boxes import Box, area, as_box, intersection, iou
from quadfusion_ros.tracking.base import Sighting

_CLOSE_CALL = 0.25  # in merit
_AGREEMENT = 0.1  # the gap in merit at which a rival outline counts 1/e as much


def choose(
    sightings: list[Sighting], expected: Box, likeness: Callable[[Sighting], float]
) -> Sighting | None:
    """The likeliest. The likeness of their colours decides between objects of about equal merit."""
    merits = {sighting: sighting.merit(expected) for sighting in sightings}
    objects: list[Sighting] = []
    for sighting in sorted(merits, key=lambda sighting: -merits[sighting]):
        close = merits[sighting] > max(merits.values()) - _CLOSE_CALL
        whole = area(sighting.box) > 0.5 * area(expected)
        if not objects or (close and whole and all(_apart(sighting, o) for o in objects)):
            objects.append(sighting)
    if len(objects) > 1:
        objects.sort(key=lambda sighting: -merits[sighting] - likeness(sighting))
    return _consensus(objects[0], merits) if objects else None


def _consensus(best: Sighting, merits: dict[Sighting, float]) -> Sighting:
    """The best sighting, with the mean box of all good outlines of that object."""
    boxes, leads = np.array([s.box for s in merits]), np.array([*merits.values()]) - merits[best]
    weights = np.exp(np.minimum(leads, 0) / _AGREEMENT) * (iou(boxes, best.box) > 0.3)
    return replace(best, box=as_box(weights @ boxes / weights.sum()))


def _apart(first: Sighting, second: Sighting) -> bool:
    shared = area(intersection(first.box, second.box))
    return bool(shared < 0.3 * min(area(first.box), area(second.box)))
