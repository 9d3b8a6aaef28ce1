"""The tracker: frames in, tracks out."""

import gc
import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor

import torch

from quadfusion_ros.boxes import Box, iou
from quadfusion_ros.config import TrackerConfig
from quadfusion_ros.grounding.detections import Detection
from quadfusion_ros.grounding.grounder import Grounder
from quadfusion_ros.model.execution.runtime import Runtime
from quadfusion_ros.model.hub import is_local, model_folder
from quadfusion_ros.sensors.aligned_frame import AlignedFrame, FrameAligner
from quadfusion_ros.sensors.frame import Frame
from quadfusion_ros.sensors.stream import JUMP, SECOND
from quadfusion_ros.tracking.bases.interface import Candidate
from quadfusion_ros.tracking.bases.loading import make_base, warm_up
from quadfusion_ros.tracking.multi_target import follow
from quadfusion_ros.tracking.request import Point, asks_for_group, check_request, has_detector
from quadfusion_ros.tracking.roster import Roster
from quadfusion_ros.tracking.starter import Starter
from quadfusion_ros.tracking.target import Target
from quadfusion_ros.tracking.track import Track

logger = logging.getLogger(__name__)

_CATCH_UP = 2  # old frames a frame, so that other tracks are not kept waiting
_JUMP = JUMP / SECOND
_SAME_OBJECT = 0.5  # IoU


class Tracker:
    """Follows targets through frames. Use it from one thread at a time.

    Without an `executor` it is synchronous and deterministic. With one, sentences are grounded
    there, and a late answer is carried forward to the present frame. A caller who gives ids to
    `set_target` passes their source as `ids`, and the members of groups draw theirs from it too.
    """

    def __init__(
        self,
        config: TrackerConfig | None = None,
        executor: Executor | None = None,
        *,
        ids: Iterator[int] | None = None,
    ) -> None:
        self.config = config = config or TrackerConfig()
        self.runtime = Runtime(config)
        self.base = make_base(config, self.runtime)
        self.grounder: Grounder | None = None
        if has_detector(config):
            self.grounder = Grounder(config.detector_model, self.runtime.placement.device)
            if executor:
                model_folder(config.detector_model)  # if it is missing, say so now
        self._starter = Starter(config, self.runtime, self.base, self.grounder, executor)
        with self.runtime.running():
            warm_up(self.base, batched=self.runtime.recorder is not None)
        if config.base == "sam2" or (self.runtime.recorder and is_local(config.sam2_model)):
            self._starter.load_segmenter()
        self._ids, self._roster = ids, Roster(ids)
        self.aligned: AlignedFrame | None = None  # the present frame
        self._trusted: list[tuple[object, Candidate]] = []  # and what is still to be learnt of it
        self.reset()
        logger.info("Tracking with %s", self.summary)
        if executor and self.grounder:
            executor.submit(self.grounder.load)

    @property
    def summary(self) -> str:
        return f"{self.config.base} at {self.runtime.placement}"

    @property
    def tracks(self) -> list[Track]:
        return [target.report() for target in self._roster.reported]

    @property
    def groups(self) -> dict[int, list[int]]:
        """The id of each group, such as "all the people", with the ids of its tracks."""
        return {
            target.id: [member.id for member in self._roster.members(target) if member.id]
            for target in self._roster
            if target.is_group
        }

    @property
    def given_up(self) -> list[int]:
        """The ids of the LOST targets whose search `reacquire_timeout` has ended."""
        return [target.id for target in self._roster if target.is_given_up]

    def set_target(
        self,
        frame: Frame,
        description: str = "",
        box: Box | None = None,
        add: bool = False,
        *,
        point: Point | None = None,
        target_id: int | None = None,
        since: Iterable[Frame] = (),
    ) -> int:
        """Start a track from a sentence, a box or a point on `frame`, and return its id.

        With a box or a point, a sentence only helps to find the target again. The track replaces
        every other unless `add` is set. `since` holds the frames that have passed since `frame`.
        A bad request raises ValueError and changes no track.
        """
        aligned = self._aligner.build(frame)
        box = check_request(description, box, aligned.size, point)
        if add:
            self._roster.check_room(target_id)
        if (box or point is not None) and not aligned.usable:
            raise ValueError(f"the frame has no image aligned with the {'box' if box else 'point'}")
        if point is not None and all(view.is_blank for view in aligned.usable.values()):
            raise ValueError("the frame is blank, so there is nothing under the point")
        is_group = asks_for_group(description, box, point)
        target = Target(target_id or 0, description, aligned.stamp, is_group)
        self._starter.read(target)
        if point is not None:
            self._starter.click(target, aligned, (float(point[0]), float(point[1])))
        elif box:
            self._starter.begin(target, aligned, box, rough=False)
        for later in since:
            target.fall_behind(self._aligner.build(later))

        if not add:
            self.clear_target()
        self._roster.add(target)
        # Only `update` tells whether time has jumped: this frame may just be an old one.
        if self.aligned is None or aligned.stamp >= self.aligned.stamp or not (add or since):
            self.aligned = aligned
        self._starter.search(self._roster, aligned, only=target)
        self._roster.review(aligned.stamp)
        return target.id

    def clear_target(self, target_id: int = 0) -> None:
        """Forget one target or group, or all of them when the id is 0."""
        self._roster.clear(target_id)

    def add_detections(
        self, frame: Frame, detections: Iterable[Detection], *, since: Iterable[Frame] = ()
    ) -> None:
        """Offer what your own detector found in a frame that has been tracked already.

        `since` holds the frames that have been tracked since, as for `set_target`.
        """
        aligned, passed = self._aligner.build(frame), [*map(self._aligner.build, since)]
        self._starter.take(self._roster, aligned, [*detections], passed)
        self._roster.review(aligned.stamp)

    def update(
        self, frame: Frame, detections: Iterable[Detection] | None = None, *, defer: bool = False
    ) -> list[Track]:
        """Track every target into `frame`. `detections` are your own detector's, of this frame.

        With `defer` it returns the same tracks sooner. Act on them, and then call `learn`; until
        then, leave the frame's arrays as they are.
        """
        self.learn()
        aligned = self._aligner.build(frame)
        self._enter(aligned)

        # Start new targets, and point lost ones to where a detector sees their like.
        if detections is not None:
            self._starter.take(self._roster, aligned, [*detections], ())
        self._starter.search(self._roster, aligned)

        # Carry late starts towards the present, and follow all the others in one batch.
        for target in self._roster:
            self._catch_up(target)
        present = []
        for target in self._roster:
            if not (target.tracker or target.question):
                target.backlog.clear()
            elif target.backlog or (target.question and not target.tracker):
                if not (target.question and target.question.aligned is aligned):
                    target.fall_behind(aligned)
            elif target.first_frame is not aligned:
                target.first_frame = None
                present.append(target)
            target.stamp = aligned.stamp
        self._follow(present, aligned)

        # Confirm or drop doubtful starts.
        for target in present:
            self._starter.check(target, aligned)
        self._roster.review(aligned.stamp)
        if not defer:
            self.learn()
        return self.tracks

    def learn(self) -> None:
        """Write the memories of the last frame, if `update` has deferred that."""
        trusted, self._trusted = self._trusted, []
        if trusted:
            with self.runtime.running():
                self.base.update_memory(trusted)

    def interrupt(self) -> list[Track]:
        """The input has stopped, so nothing is being seen."""
        for target in self._roster:
            if target.tracker:
                target.tracker.lose()
        return self.tracks

    def reset(self) -> None:
        """Forget the targets, the clock and the sensors, to start on another recording."""
        self.clear_target()
        self._roster, self._trusted = Roster(self._ids), []
        self._starter.forget_detections()
        self._aligner = FrameAligner(self.config)
        self.aligned = None

    def close(self) -> None:
        """Free the device. The tracker cannot be used afterwards."""
        self.reset()
        self.runtime.close()
        del self.base, self._starter
        self.grounder = None
        if self.runtime.placement.device.type == "cuda":
            gc.collect()
            torch.cuda.empty_cache()

    def _enter(self, aligned: AlignedFrame) -> None:
        """Make `aligned` the present."""
        before = min(aligned.stamp, self.aligned.stamp) if self.aligned else aligned.stamp
        has_jumped = self.aligned and aligned.stamp < self.aligned.stamp - _JUMP
        for target in self._roster:
            if target.stamp > aligned.stamp + _JUMP:
                target.restart(aligned.stamp)
            elif target.tracker and target.stamp < before - _JUMP and not has_jumped:
                # It was set on an old frame, and the frames since are gone.
                target.restart(aligned.stamp)
        self.aligned = aligned

    def _catch_up(self, target: Target) -> None:
        if not (target.tracker and target.backlog):
            return
        is_alone = len([*self._roster]) == 1
        for _ in range(len(target.backlog) if is_alone else min(_CATCH_UP, len(target.backlog))):
            self._follow([target], past := target.backlog.popleft())
            self.learn()
        if target.group and target.box and not target.backlog:
            held = self._roster.held(past.stamp, target)
            if any(iou(target.box, box) > _SAME_OBJECT for box in held):
                target.drop_start()  # it was no newcomer

    def _follow(self, targets: list[Target], aligned: AlignedFrame) -> None:
        wanted, timeout = {}, self.config.reacquire_timeout
        for target in targets:
            if tracker := target.tracker:
                is_given_up = not tracker.is_wanted(aligned.stamp, timeout)
                if is_given_up and not target.is_given_up:
                    logger.warning(
                        "Target %d is no longer looked for: it has been lost for longer than "
                        "reacquire_timeout, %g s",
                        *(target.id, timeout),
                    )
                target.is_given_up = is_given_up
                if aligned.usable and not is_given_up:
                    wanted[tracker] = target.token
                else:
                    tracker.lose()
        with self.runtime.running():
            self._trusted += follow(self.base, wanted, aligned, self.config.min_score)
        for target in targets:
            if target.tracker:
                target.trail.append((aligned.stamp, target.box))
