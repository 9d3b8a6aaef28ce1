"""Choose where the network looks, beside the place where the target is expected."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from quadfusion_ros.boxes import Box, centre, centred
from quadfusion_ros.sensors.aligned_frame import AlignedFrame
from quadfusion_ros.tracking.motion import distance
from quadfusion_ros.tracking.proposals import Keyframe
from quadfusion_ros.tracking.settings import DecisionSettings

_PROPOSALS = 7  # from one keyframe in one round
_KEYFRAME_SPACING = 1.0  # seconds between the latest keyframe and the older one
_FRESH = 0.5  # seconds for which a round's proposals are worth a look in a search
_TILE = 3.5  # target sizes between the places of a sweep


class Redetector:
    """Goes round the frame's proposals, with one place of a sweep after each round."""

    def __init__(self, first: Keyframe, settings: DecisionSettings) -> None:
        self._first = self._older = self._next_older = self.latest = first
        self._settings, self._rounds, self._round_began = settings, 0, first.stamp
        self._suggested: deque[Box] = deque(maxlen=_PROPOSALS)
        self._proposals: deque[Box] = deque()
        self._sweep: deque[Box] = deque()
        self._tried: deque[Box] = deque(maxlen=_PROPOSALS)
        self._survey_period, self._surveyed = settings.survey_period[0], -np.inf

    def add_keyframe(self, keyframe: Keyframe) -> None:
        """An older one is kept too, since a last sight is often of half a target."""
        self.latest = keyframe
        if abs(keyframe.stamp - self._next_older.stamp) >= _KEYFRAME_SPACING:
            self._older, self._next_older = self._next_older, keyframe

    def suggest(self, boxes: Iterable[Box]) -> None:
        self._suggested.extend(boxes)

    def restart(self) -> None:
        for places in (self._suggested, self._proposals, self._sweep, self._tried):
            places.clear()
        self._rounds = 0

    def search(self, aligned: AlignedFrame, home: Box, known: list[Box], count: int) -> list[Box]:
        """`count` places for a lost target, away from the `known` ones."""
        if abs(aligned.stamp - self._round_began) > _FRESH:
            self._proposals.clear()
        places: list[Box] = []
        while self._suggested and len(places) < count:
            places.append(self._suggested.popleft())
        while len(places) < count:
            if not self._proposals:
                self._sweep = self._sweep or deque(_tiles(aligned.size, home))
                self._proposals.extend(
                    [*self._propose(aligned, known + places), self._sweep.popleft()]
                )
            places.append(self._proposals.popleft())
            self._tried.append(places[-1])
        return places

    def survey(self, aligned: AlignedFrame, known: list[Box]) -> list[Box]:
        """Now and then, one place where a look-alike of a tracked target may be."""
        if abs(aligned.stamp - self._surveyed) < self._survey_period:
            return []
        self._surveyed = aligned.stamp
        self._survey_period = min(1.15 * self._survey_period, self._settings.survey_period[1])
        places = self._propose(aligned, known)[:1]
        self._tried.extend(places)
        return places

    def is_scenery(self, aligned: AlignedFrame, box: Box) -> bool:
        """Whether it was already there while the target was elsewhere."""
        keyframes = {self.latest, self._older, self._first}
        return any(keyframe.held_already(aligned, box) for keyframe in keyframes)

    def met_look_alike(self) -> None:
        """Where there is one that the identity model did not know, there may be more."""
        self._survey_period = self._settings.survey_period[0]

    def _propose(self, aligned: AlignedFrame, known: list[Box]) -> list[Box]:
        """Those that were not tried lately come first."""
        keyframe = (self.latest, self._older, self._first)[self._rounds % 3]
        self._rounds, self._round_began = self._rounds + 1, aligned.stamp
        places = [box for box in keyframe.proposals(aligned, _PROPOSALS) if _is_new(box, known)]
        return sorted(places, key=lambda box: not _is_new(box, self._tried))


def _is_new(box: Box, known: Iterable[Box]) -> bool:
    return all(distance(box, other) > 0.6 for other in known)


def _tiles(size: tuple[int, int], home: Box) -> Iterator[Box]:
    """Boxes like `home` on a grid over the frame, nearest first."""
    counts = np.ceil(np.divide(size, _TILE * max((home[2] * home[3]) ** 0.5, 24))).astype(int)
    xs, ys = (
        (np.arange(count) + 0.5) * side / count for count, side in zip(counts, size, strict=True)
    )
    middles = np.stack(np.meshgrid(xs, ys), -1).reshape(-1, 2)
    for middle in middles[np.linalg.norm(middles - centre(home), axis=1).argsort()]:
        yield centred(middle, home[2:])
