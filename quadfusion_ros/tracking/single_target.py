"""Follow one target that has been found: hold it, lose it and find it again."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from quadfusion_ros.boxes import Box, are_apart, area, clipped, middle, moved_to, overlap, scaled
from quadfusion_ros.sensors.aligned_frame import AlignedFrame
from quadfusion_ros.tracking.association import Measurement, Tracklet, distinct_objects
from quadfusion_ros.tracking.bases.interface import MAX_WINDOWS, Base, Candidate, Query
from quadfusion_ros.tracking.camera_motion import CameraMotion
from quadfusion_ros.tracking.decision import SequentialTest
from quadfusion_ros.tracking.descriptors import describe
from quadfusion_ros.tracking.evidence import MAX_EVIDENCE, look_cues, look_evidence
from quadfusion_ros.tracking.identity import IdentityModel
from quadfusion_ros.tracking.motion import distance
from quadfusion_ros.tracking.proposals import Keyframe
from quadfusion_ros.tracking.redetection import Redetector
from quadfusion_ros.tracking.settings import DecisionSettings
from quadfusion_ros.tracking.window import is_uniform, part_inside

Attributes = Callable[[AlignedFrame, Box], float]  # the evidence of a sentence's attributes

SETTINGS = DecisionSettings()
_SAME_OBJECT = 0.6  # IoU with another target
_TOO_LARGE = 1.5  # times the expected area: remembering that would teach the mask to spread
_MAX_WIDENING, _SEARCH_WIDENING = 1.6, 1.25  # of a window
_STEADY = 1.2  # the widening under which a target keeps to its course
_RIVAL = 0.1  # the chance of being the target from which another tracklet is watched
_FITS, _MISSES = 0.8, 0.4  # IoU with the expected box
_ZOOMS = (2.5, 0.4)  # tried in turn, while the target is in doubt


class SingleTargetTracker:
    def __init__(
        self,
        base: Base,
        aligned: AlignedFrame,
        box: Box,
        language: np.ndarray | None,
        rough: bool,
        attributes: Attributes | None = None,
    ) -> None:
        self.appearance, first = base.initialise(aligned, box, language, rough)
        self.candidate: Candidate | None = first  # None while lost
        self.score, self.last_seen, self.reacquisitions = first.score, aligned.stamp, 0
        self._base, self._lost_since = base, math.nan
        self._attributes = attributes if attributes and attributes(aligned, box) > 0 else None
        descriptor = describe(aligned.views[first.main_sensor], first)
        self._identity = IdentityModel(descriptor, SETTINGS.template_delay)
        self._test = SequentialTest(
            Measurement(box, 1, descriptor, math.inf), aligned.stamp, aligned.size, SETTINGS
        )
        self._redetector = Redetector(Keyframe(aligned, first), SETTINGS)
        self._camera = CameraMotion(aligned, first.main_sensor, box)
        self._places, self._zooms = [box], 0  # a box for each window of this frame
        # A box on nothing would match any plain patch, so it is never looked for.
        self._blank = all(is_uniform(view, box, aligned.size) for view in aligned.usable.values())
        if self._blank:
            self.lose()

    def queries(self, aligned: AlignedFrame, language: np.ndarray | None) -> list[Query]:
        """The windows to look at in this frame, the likeliest first."""
        if self._blank:
            return []
        if aligned.size != self._test.size:
            self._test.resize(aligned.size)
        if self.candidate is None:
            self._test.move_camera(self._camera.shift(aligned))
            if math.isnan(self._lost_since):
                self._lost_since = aligned.stamp
                self._redetector.restart()
        self._places = [_within(place, aligned.size) for place in self._plan(aligned)]
        leader, windows = self._test.leader, [*map(self._base.window, self._places)]
        queries = [
            Query(self.appearance, window.scaled(_SEARCH_WIDENING), language, centred=True)
            for window in windows
        ]
        if leader:
            widening = min(1 + 2 * leader.motion.innovation / windows[0].side, _MAX_WIDENING)
            window = windows[0].scaled(widening if self.candidate else _SEARCH_WIDENING)
            steady = self.score >= SETTINGS.clear_score and widening < _STEADY
            queries[0] = Query(self.appearance, window, language, self._places[0], steady)
        return queries

    def claim(self, found: Sequence[list[Candidate]]) -> float:
        """How strong its right is to an object that another track wants too."""
        merits = (candidate.merit(self._places[0]) for window in found[:1] for candidate in window)
        return max(merits, default=0.0) + (self.candidate is not None)

    def advance(
        self,
        aligned: AlignedFrame,
        found: Sequence[list[Candidate]],
        taken: list[Box],
        min_score: float,
    ) -> Candidate | None:
        """The whole of one frame, given each query's candidates and the boxes of other tracks.

        Returns the target's candidate, if the network should remember it.
        """
        # 1. Reduce the masks to distinct objects, and weigh the looks of each.
        self._identity.advance(aligned.stamp)
        objects = self._measure(aligned, found, taken, min_score)

        # 2. If nothing is where the target should be, the camera may have zoomed or jerked.
        fit = max((overlap(seen.box, self._places[0]) for seen in objects), default=0)
        if self.candidate and fit < _FITS:
            self._test.zoom(self._camera.zoom(aligned))
        if self.candidate and fit < _MISSES:
            self._test.move_camera(self._camera.shift(aligned), sudden=True)

        # 3. Continue the tracklets, and test which of them is the target.
        leader = self._test.leader
        target = self._test.update([*objects], aligned.stamp)
        if leader and leader.log_odds < 0:
            self._identity.retract()

        # 4. Report.
        self._report(aligned, target, objects, min_score)

        # 5. Learn the distractors, and the target where it is certain.
        self._learn_distractors(aligned.stamp)
        if target and self.candidate and self._learn_target(aligned, target, objects):
            return objects[target.last]
        return None

    def lose(self) -> None:
        self.candidate, self.score = None, float("nan")

    def restart(self, stamp: float) -> None:
        """Time has jumped, so the last position means little: look for the target anew."""
        self.lose()
        self._lost_since = math.nan
        self._test.forget_positions(stamp)

    def lost_for(self, stamp: float) -> float:
        """Seconds for which it has been searched for; 0 while it is tracked."""
        return 0.0 if math.isnan(self._lost_since) else stamp - self._lost_since

    def is_wanted(self, stamp: float, timeout: float) -> bool:
        """False once the search for it has timed out."""
        return not 0 < timeout < self.lost_for(stamp)

    def suggest(self, boxes: Sequence[Box]) -> None:
        """Places where a detector sees such a thing, to be searched first."""
        if self.candidate is None:
            self._redetector.suggest(boxes)

    def _plan(self, aligned: AlignedFrame) -> list[Box]:
        """A box for each window."""
        test, stamp = self._test, aligned.stamp
        homes = (test.leader or test.home).places(stamp, test.camera)
        homes = [_within(home, aligned.size) for home in homes]
        recent = [t for t in test.tracklets if stamp - t.seen <= SETTINGS.grace]
        known = [homes[0], *(tracklet.motion.predict(stamp) for tracklet in recent)]
        if self.candidate and test.leader:
            if test.is_sure(test.leader):
                return [homes[0], *self._redetector.survey(aligned, known)]
            rivals = [t for t in recent if t is not test.leader and t.probability > _RIVAL]
            if rivals:
                return [homes[0], max(rivals, key=lambda t: t.log_odds).motion.predict(stamp)]
            return [homes[0], *(self._zoomed(homes[0]) or self._redetector.survey(aligned, known))]

        eager = self.lost_for(stamp) <= SETTINGS.eager_time
        budget, places = MAX_WINDOWS - (not eager), homes[:1] if test.leader else []

        def offer(place: Box) -> bool:
            """One window is always left for the rest of the frame."""
            place = _within(place, aligned.size)
            if len(places) >= budget - 1 or any(distance(place, other) < 0.8 for other in places):
                return False
            places.append(place)
            return True

        for tracklet in sorted(recent, key=lambda t: (t.followed, -t.log_odds)):
            promising = tracklet.log_odds + min(tracklet.likeness, 0) > SETTINGS.promising
            promising |= tracklet.likeness > 0
            if (
                promising
                and not tracklet.distractor
                and offer(tracklet.places(stamp, test.camera)[-1])
            ):
                tracklet.followed = stamp
        if eager:
            for home in homes[::-1]:
                offer(home)
            places += self._zoomed(homes[-1])[: budget - 1 - len(places)]
        return places + self._redetector.search(aligned, homes[-1], known, budget - len(places))

    def _zoomed(self, box: Box) -> list[Box]:
        """In every other frame, `box` at another scale."""
        self._zooms += 1
        zoom = _ZOOMS[self._zooms // 2 % len(_ZOOMS)]
        return [scaled(box, zoom)] * (self._zooms % 2)

    def _measure(
        self,
        aligned: AlignedFrame,
        found: Sequence[list[Candidate]],
        taken: list[Box],
        min_score: float,
    ) -> dict[Measurement, Candidate]:
        objects: dict[Measurement, Candidate] = {}
        for place, window in zip(self._places, found, strict=False):
            free = [c for c in window if all(self._is_other(c.box, box) for box in taken)]
            for candidate in distinct_objects(free, place):
                same = [seen for seen in objects if not are_apart(seen.box, candidate.box)]
                if candidate.score < min_score or any(
                    overlap(s.box, candidate.box) > 0.4 for s in same
                ):
                    continue
                new, view = self._weigh(aligned, candidate), aligned.views[candidate.main_sensor]
                if new.evidence < 0 and view.is_blank:
                    continue  # a blank picture stands out from the window's padding
                # A whole and its part, from windows of different scale: the better likeness stays.
                if all(new.evidence > max(seen.evidence, -2) + 2 for seen in same):
                    objects = {seen: c for seen, c in objects.items() if seen not in same}
                    objects[new] = candidate
                    if same and self._test.leader and not are_apart(new.box, self._places[0]):
                        self._test.zoom(math.sqrt(area(new.box) / area(self._places[0])))
        return objects

    def _is_other(self, box: Box, held: Box) -> bool:
        """Whether `box` is not another track's object. Two tracks may cross, but a loss does not
        end on a part of that object, or on a group that holds it."""
        return overlap(box, held) < _SAME_OBJECT if self.candidate else are_apart(box, held, 0.7)

    def _weigh(self, aligned: AlignedFrame, candidate: Candidate) -> Measurement:
        box, descriptor = candidate.box, describe(aligned.views[candidate.main_sensor], candidate)
        evidence = look_evidence(look_cues(candidate, self._identity.compare(descriptor)))
        if self._attributes:  # the right colour is common to all who wear it, so it adds nothing
            evidence += min(self._attributes(aligned, box), 0) / 2
        if self.candidate is None and self._redetector.is_scenery(aligned, box):
            evidence = -MAX_EVIDENCE
        inside = part_inside(box, self._redetector.latest.box, aligned.size)
        return Measurement(box, candidate.score, descriptor, evidence, inside)

    def _report(
        self,
        aligned: AlignedFrame,
        target: Tracklet | None,
        objects: dict[Measurement, Candidate],
        min_score: float,
    ) -> None:
        score = target.last.score * target.probability if target else 0.0
        held = target and self._test.margin(target) >= SETTINGS.hold and score >= min_score
        # A look that speaks against it never ends a loss, however sure the track was before.
        if not (target and held and (self.candidate or target.last.evidence > -SETTINGS.benefit)):
            self.candidate, self.score = None, min(score, min_score)
            return
        self.reacquisitions += self.candidate is None
        self.score, self.last_seen, self._lost_since = score, aligned.stamp, math.nan
        box = clipped(target.motion.box, aligned.size)
        self.candidate = replace(objects[target.last], box=box)
        self._camera.remember(aligned, self.candidate.main_sensor, box)

    def _learn_distractors(self, stamp: float) -> None:
        for tracklet in self._test.tracklets:
            # With the target out of sight, a good likeness may be a wrong link to the target.
            certain = tracklet.distractor and (self.candidate or tracklet.last.evidence < 0)
            if certain and tracklet.seen == stamp and _is_due(tracklet):
                tracklet.learnt = stamp
                self._identity.add_distractor(tracklet.last.descriptor, stamp)
                if tracklet.last.evidence > SETTINGS.promising:
                    self._redetector.met_look_alike()

    def _learn_target(
        self, aligned: AlignedFrame, target: Tracklet, objects: dict[Measurement, Candidate]
    ) -> bool:
        """Whether the network may remember it too."""
        seen, stamp = target.last, aligned.stamp
        growth = area(seen.box) / area(target.motion.predict(stamp))
        if not self._test.is_sure(target) or seen.score < SETTINGS.trusted_score:
            return False
        if growth > _TOO_LARGE or self._test.hides_distractor(seen.box, stamp):
            return False
        alone = all(other is seen or are_apart(other.box, seen.box, 0.1) for other in objects)
        if alone and growth * _TOO_LARGE > 1 and _is_due(target):
            target.learnt = stamp
            self._identity.add_template(seen.descriptor, stamp)
            self._redetector.add_keyframe(Keyframe(aligned, objects[seen]))
        return True


def _is_due(tracklet: Tracklet) -> bool:
    """Whether its latest look is good enough, and new enough, to be stored."""
    clear = tracklet.last.score >= SETTINGS.trusted_score and tracklet.last.inside >= SETTINGS.whole
    return clear and tracklet.seen - tracklet.learnt >= SETTINGS.template_period


def _within(box: Box, size: tuple[int, int]) -> Box:
    """The box, moved until its centre is in the image."""
    x, y = middle(box)
    return moved_to(box, min(max(x, 0), size[0]), min(max(y, 0), size[1]))
