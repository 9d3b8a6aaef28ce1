"""The sequential test that says which tracklet is the target, if any. It sees no pixels."""

import math
from collections.abc import Sequence
from copy import copy

import numpy as np

from quadfusion_ros.boxes import Box, are_apart, area, clipped, scaled
from quadfusion_ros.sensors.frame import Size
from quadfusion_ros.tracking.association import (
    Measurement,
    Tracklet,
    link_probabilities,
    probability_of,
)
from quadfusion_ros.tracking.motion import Motion, distance
from quadfusion_ros.tracking.settings import DecisionSettings

MAX_TRACKLETS = 24
_LINKED = 0.3  # the chance from which a measurement continues a tracklet
_FIRMLY = 0.8  # and from which it is still the same distractor


class SequentialTest:
    """Each tracklet gathers the evidence of its looks, and loses certainty at each weak link."""

    def __init__(
        self, first: Measurement, stamp: float, size: Size, settings: DecisionSettings
    ) -> None:
        self.settings, self.size, self.camera = settings, size, np.zeros(2)
        tracklet = Tracklet(first, Motion(first.box, stamp), self.camera, settings.bound)
        self.tracklets = [tracklet]
        self.leader: Tracklet | None = tracklet  # the target, unless it has been rejected
        self.home = _frozen(tracklet)  # the target when it was last certain
        self._anywhere = False  # the view has jumped since, so no place is out of reach

    def move_camera(self, shift: np.ndarray | None, sudden: bool = False) -> None:
        """`shift` is the background's motion in pixels; None if it was not recognised.

        A slow turn may be following the target. After a `sudden`, large one, nothing is in place.
        """
        if shift is None:
            self._anywhere = True
        elif sudden and np.hypot(*shift) > self.settings.home_range * np.sqrt(
            area(self.home.last.box)
        ):
            for tracklet in (*self.tracklets, self.home):
                tracklet.motion.shift(shift)
        else:
            self.camera = self.camera + shift

    def forget_positions(self, stamp: float) -> None:
        self.tracklets, self.leader, self._anywhere = [], None, True
        self.home.motion = Motion(self.home.motion.box, stamp - self.settings.home_time)

    def zoom(self, factor: float) -> None:
        for tracklet in (*self.tracklets, self.home):
            tracklet.motion.zoom(factor)

    def resize(self, size: Size) -> None:
        factors, self.size = (size[0] / self.size[0], size[1] / self.size[1]), size
        for tracklet in (*self.tracklets, self.home):
            tracklet.motion.rescale(factors)

    def update(self, measurements: Sequence[Measurement], stamp: float) -> Tracklet | None:
        """Take one frame's distinct objects. Returns the target's tracklet, if it is among them."""
        settings = self.settings
        seen = self._associate(measurements, stamp)
        target = self._decide(seen)
        for other in seen:
            # Only looks beyond doubt excuse a thing that came up out of the target's reach.
            doubtful = bool(other.seen > other.born and other.likeness < settings.accept)
            other.distractor |= other.unreachable and doubtful
        if target:
            self.home.cut = target.cut
            others = [t for t in seen if are_apart(t.last.box, target.last.box, 0.1)]
            if any(other.likeness > max(target.likeness, 0) + settings.upset for other in others):
                target.doubt = 1.0  # the two may have been swapped
            elif self.is_sure(target):
                self.home, self._anywhere = _frozen(target), False
                target.unreachable = False  # it did get there
                for other in self.tracklets:
                    if other is not target and other.log_odds > 0:  # or it stays a rival for good
                        other.log_odds = -settings.sure
                for other in others:
                    other.distractor |= not _may_be_part(other.last.box, target.last.box)
                    other.marked = other.likeness
        self._prune(stamp)
        return target

    def _associate(self, measurements: Sequence[Measurement], stamp: float) -> list[Tracklet]:
        """Continue or start a tracklet for each measurement, and weigh it."""
        settings = self.settings
        known = [t for t in self.tracklets if stamp - t.seen <= settings.lifetime]
        links = link_probabilities(
            known, measurements, stamp, self.camera, self.leader, settings.upset
        )
        if self.leader in known:  # the link model alone never rules out a jump
            within = [self._can_reach(self.leader, new.box, stamp) for new in measurements]
            links[known.index(self.leader)] *= within
        inherited = [tracklet.probability for tracklet in known] @ links
        as_distractor = [tracklet.distractor for tracklet in known] @ links
        # Something new can only be the target as far as nothing that is followed is.
        unseen = max(1 - inherited.sum(), 0.0)
        seen = []
        for column, (new, row) in enumerate(zip(measurements, _assign(links), strict=True)):
            prior = self._prior(new.box, stamp)
            fresh = (1 - as_distractor[column]) * unseen * probability_of(prior)
            belief = inherited[column] + (1 - links[:, column].sum()) * fresh
            if row is None:
                tracklet = Tracklet(new, Motion(new.box, stamp), self.camera)
                self.tracklets.append(tracklet)
                elapsed, linked = math.inf, 0.0
            else:
                tracklet, elapsed, linked = known[row], stamp - known[row].seen, links[row, column]
                tracklet.extend(new, stamp, self.camera)
            plausible = new.evidence > -settings.home_benefit and prior > settings.anywhere / 2
            if plausible and tracklet is not self.leader:
                # The poor looks of a half-hidden target do not count against it once it is clear.
                belief = max(belief, fresh)
            tracklet.distractor = bool(as_distractor[column] > _FIRMLY)
            self._weigh(tracklet, belief, max(elapsed, 0), linked)
            if tracklet.likeness > max(tracklet.marked + settings.upset, 0):
                tracklet.distractor = False  # the target has come out from behind it
            if tracklet.born == stamp:
                tracklet.unreachable = prior <= settings.unreachable and belief < _LINKED
            seen.append(tracklet)
        return seen

    def _weigh(self, tracklet: Tracklet, belief: float, elapsed: float, linked: float) -> None:
        """Add the latest look to `belief`, the chance that it was the target before that look."""
        settings, new = self.settings, tracklet.last
        if linked < _FIRMLY and tracklet.log_odds <= 0:  # another thing's past is not its own
            tracklet.born, tracklet.likeness, tracklet.nearness = tracklet.seen, new.evidence, 0.0
        if tracklet is not self.leader:
            tracklet.nearness = max(tracklet.nearness, self._nearness(new.box, tracklet.seen))
        tracklet.doubt = max(
            tracklet.doubt * math.exp(-elapsed / settings.doubt_time),
            min((1 - linked) / (1 - _FIRMLY), 1),
        )
        weight = tracklet.weigh_look(elapsed, linked, settings)
        log_odds = _log_odds(belief) + weight * (new.evidence + self._allowance(tracklet))
        tracklet.log_odds = min(max(log_odds, -settings.bound), settings.bound)

    def _allowance(self, tracklet: Tracklet) -> float:
        """A challenger needs more the longer the target is gone, and among look-alikes."""
        settings = self.settings
        if tracklet is self.leader:
            return settings.benefit * (1 - tracklet.doubt)
        others = (t for t in self.tracklets if t is not tracklet and t.seen >= tracklet.born)
        crowding = settings.crowding * max([0.0, *(other.likeness for other in others)])
        unseen, nearness = abs(tracklet.seen - self.home.seen), tracklet.nearness
        handicap = max(
            settings.handicap * -math.expm1(-unseen / settings.handicap_time),
            settings.exit_handicap * self._exited,
        )
        return settings.home_benefit * nearness - handicap * (1 - nearness) - crowding

    def _prior(self, box: Box, stamp: float) -> float:
        """The log odds that something which first appears in `box` is the target."""
        settings = self.settings
        if not self._can_reach(self.home, box, stamp):
            return settings.unreachable
        odds = settings.anywhere + settings.at_home * self._nearness(box, stamp)
        return min(odds, settings.best_place)

    def _nearness(self, box: Box, stamp: float) -> float:
        """From 1 on the spot where the target has just vanished, to 0 far away or much later."""
        settings, unseen = self.settings, max(stamp - self.home.seen, 0)
        away = self._away(self.home, box, stamp) / settings.home_range / (1 + unseen)
        # Whoever comes in where the target went out is no likelier than anyone else.
        expected = self.home.motion.predict(stamp)
        inside = float(area(clipped(expected, self.size)) / area(expected)) * (1 - self._exited)
        return math.exp(-away - unseen / settings.home_time) * inside**2

    @property
    def _exited(self) -> float:
        """1 if the target was last seen half out of the image."""
        return min(2 * self.home.cut, 1)

    def _can_reach(self, tracklet: Tracklet, box: Box, stamp: float) -> bool:
        settings = self.settings
        reach = 2 * settings.home_range + 3 * tracklet.motion.spread(tracklet.seen)
        reach += settings.top_speed * max(stamp - tracklet.seen, 0)
        return self._anywhere or self._away(tracklet, box, stamp) <= reach

    def _away(self, tracklet: Tracklet, box: Box, stamp: float) -> float:
        places = (*tracklet.places(stamp, self.camera), tracklet.motion.box)
        return min(distance(box, place) for place in places)

    def _decide(self, seen: list[Tracklet]) -> Tracklet | None:
        settings, leader = self.settings, self.leader
        eligible = [t for t in seen if not t.distractor and t.last.inside >= settings.sliver]
        best = max(eligible, key=lambda tracklet: tracklet.log_odds, default=None)
        if best and best is not leader and self.margin(best) >= settings.accept:
            for other in self.tracklets:
                if other is not best:
                    other.log_odds = min(other.log_odds, -best.log_odds)
            self.leader = best
        elif leader in seen and (leader.distractor or leader.log_odds < 0):
            self.leader = None
        return self.leader if self.leader in seen else None

    def margin(self, tracklet: Tracklet) -> float:
        """Its log odds against those that were in view with it, which stay rivals after they go."""
        rivals = (t for t in self.tracklets if t is not tracklet and not t.distractor)
        odds = sum(math.exp(t.log_odds) for t in rivals if t.seen >= tracklet.born)
        return tracklet.log_odds - math.log1p(odds)

    def is_sure(self, tracklet: Tracklet) -> bool:
        return self.margin(tracklet) >= self.settings.sure

    def hides_distractor(self, box: Box, stamp: float) -> bool:
        """Whether a distractor has just vanished into `box`, which may then hold both."""
        return any(
            t.distractor
            and 0 < stamp - t.seen <= self.settings.grace
            and not are_apart(t.motion.predict(stamp), box, 0.2)
            for t in self.tracklets
        )

    def _prune(self, stamp: float) -> None:
        settings = self.settings
        if self.leader and self.leader.seen < stamp - settings.grace:
            self.leader = None
        kept = [
            t
            for t in self.tracklets
            if stamp - t.seen <= settings.lifetime or (t.log_odds > 0 and not t.distractor)
        ]
        self.tracklets = sorted(kept, key=lambda t: t.seen)[-MAX_TRACKLETS:]


def _assign(links: np.ndarray) -> list[int | None]:
    """The row that each column continues, likeliest pairs first."""
    rows: list[int | None] = [None] * links.shape[1]
    for row, column in sorted(
        np.argwhere(links > _LINKED).tolist(), key=lambda at: -links[at[0], at[1]]
    ):
        if rows[column] is None and row not in rows:
            rows[column] = row
    return rows


def _may_be_part(box: Box, whole: Box) -> bool:
    """A mask often comes in pieces."""
    return bool(area(box) < area(whole) / 2) and not are_apart(box, scaled(whole, 1.5), 0.1)


def _frozen(tracklet: Tracklet) -> Tracklet:
    frozen = copy(tracklet)
    frozen.motion = copy(tracklet.motion)
    return frozen


def _log_odds(probability: float) -> float:
    probability = min(max(probability, 1e-6), 1 - 1e-6)
    return math.log(probability / (1 - probability))
