"""The first snapshot, an older one and a recent one: a last sight is often of half a target."""

import math

from quadfusion_ros.boxes import Box
from quadfusion_ros.sensors.scene import Scene
from quadfusion_ros.tracking.base import Sighting
from quadfusion_ros.tracking.snapshot import Snapshot

_RECENT_PERIOD, _OLDER_PERIOD = 0.2, 1.0  # seconds


class Album:
    def __init__(self, scene: Scene, sighting: Sighting) -> None:
        self._first = self._older = self._next_older = self._recent = Snapshot(scene, sighting)

    def offer(self, scene: Scene, sighting: Sighting) -> None:
        if abs(scene.stamp - self._recent.stamp) >= _RECENT_PERIOD:
            self._recent = Snapshot(scene, sighting)
            if abs(scene.stamp - self._next_older.stamp) >= _OLDER_PERIOD:
                self._older, self._next_older = self._next_older, self._recent

    def matches(self, scene: Scene, count: int, turn: int) -> dict[Box, float]:
        return (self._recent, self._older, self._first)[turn % 3].matches(scene, count)

    def place_in(self, scene: Scene) -> Box | None:
        return self._recent.place_in(scene)

    def likeness(self, scene: Scene, sighting: Sighting) -> float:
        """Not by the recent snapshot, which may be of whoever has just stepped in front."""
        return max(shot.likeness(scene, sighting) for shot in {self._older, self._first})

    def evidence(self, scene: Scene, sighting: Sighting) -> float:
        """The best of the snapshots' evidence, unless it was lately seen beside the target."""
        shots = {self._recent, self._older, self._first}
        verdicts = {shot: shot.evidence(scene, sighting) for shot in shots}
        stranger = -math.inf in (verdicts[self._recent], verdicts[self._older])
        return -math.inf if stranger else max(verdicts.values())
