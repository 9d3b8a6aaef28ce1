"""Move several single-target trackers through one frame, in one batch of the network."""

from collections.abc import Mapping

import numpy as np

from quadfusion_ros.boxes import Box
from quadfusion_ros.sensors.aligned_frame import AlignedFrame
from quadfusion_ros.tracking.bases.interface import Base, Candidate
from quadfusion_ros.tracking.single_target import SingleTargetTracker


def follow(
    base: Base,
    trackers: Mapping[SingleTargetTracker, np.ndarray | None],
    aligned: AlignedFrame,
    min_score: float,
) -> list[tuple[object, Candidate]]:
    """`trackers` maps each to its sentence's token, if it has one.

    Returns what `Base.update_memory` must be given before the next frame.
    """
    plans = {tracker: tracker.queries(aligned, token) for tracker, token in trackers.items()}
    plans = {tracker: plan for tracker, plan in plans.items() if plan}
    if not plans:
        return []
    answers = iter(base.predict(aligned, [query for plan in plans.values() for query in plan]))
    found = {tracker: [next(answers) for _ in plan] for tracker, plan in plans.items()}

    # The strongest claim chooses first, so that two tracks never settle on one object.
    taken: list[Box] = []
    updates = []
    for tracker in sorted(found, key=lambda tracker: -tracker.claim(found[tracker])):
        if trusted := tracker.advance(aligned, found[tracker], taken, min_score):
            updates.append((tracker.appearance, trusted))
        if tracker.candidate:
            taken.append(tracker.candidate.box)
    return updates
