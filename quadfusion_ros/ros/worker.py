"""Track the newest frame, on the one thread that touches the tracker."""

import logging
import math
import time
import traceback
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from quadfusion_ros.config import TrackerConfig
from quadfusion_ros.grounding.detections import Detection
from quadfusion_ros.node_config import NodeConfig
from quadfusion_ros.ros.detections import DetectionQueue
from quadfusion_ros.ros.latest import Latest
from quadfusion_ros.ros.report import Report
from quadfusion_ros.ros.requests import ChooseRequest, ClearRequest, Request, Requests, SetRequest
from quadfusion_ros.ros.watchdog import Watchdog
from quadfusion_ros.sensors.frame import Frame
from quadfusion_ros.sensors.intake import Capture
from quadfusion_ros.tracking.track import Track

if TYPE_CHECKING:
    from quadfusion_ros.tracking.tracker import Tracker

logger = logging.getLogger(__name__)

ERROR_LOG_PERIOD = 5.0  # seconds
TUNABLE = [name for name, spec in TrackerConfig.specs().items() if spec.tunable]


@dataclass(frozen=True)
class FrameTiming:
    finished: float  # `time.monotonic()`
    latency: float  # seconds from the frame being complete to its tracks being published
    tracking: float  # the part of that spent in the tracker


@dataclass(frozen=True)
class Problem:
    text: str = ""
    when: float = -math.inf  # `time.monotonic()`


class Worker:
    """From captures and requests to reports. It lives for one activation."""

    def __init__(
        self,
        tracker: "Tracker",
        requests: Requests,
        detections: DetectionQueue,
        config: Callable[[], NodeConfig],
        publish: Callable[[Report], None],
    ) -> None:
        self.timings: deque[FrameTiming] = deque(maxlen=100)
        self.frames = self.errors = 0
        self.started = time.monotonic()
        self.error = self.refusal = Problem()
        self._tracker, self._requests, self._config = tracker, requests, config
        self._detections, self._outlet = detections, publish
        self._errors_logged: dict[str, float] = {}
        self._last_received = -math.inf
        self.watchdog = Watchdog(self._publish, lambda: config().input_timeout)
        self._latest: Latest[tuple[Capture, float]] = Latest("worker", self._work)

    @property
    def skipped(self) -> int:
        return self._latest.skipped

    def offer(self, capture: Capture) -> None:
        self._requests.add_frame(capture.stamp_ns, capture.frame)
        self._latest.offer((capture, self.watchdog.feed()))

    def stop(self) -> None:
        """Publish every track as LOST at once, then wait for the frame in hand."""
        self.watchdog.stop()
        self._latest.stop()
        self._tracker.interrupt()
        self._requests.forget_frames()

    def _work(self, item: tuple[Capture, float]) -> None:
        capture, received = item
        started = time.monotonic()
        try:
            self._prepare(capture, received)
            tracks = self._track(capture)
            report = Report.of(capture, received, tracks, self._tracker.aligned)
        except Exception as error:  # noqa: BLE001  Whatever it was, the robot must hear of it.
            self._note("tracking failed", error)
            report = Report.of(capture, received, self._tracker.interrupt(), None).lost()
        ids, groups = {track.id for track in report.tracks}, self._tracker.groups
        chosen = self._requests.chosen
        report = replace(report, chosen=chosen if chosen in ids else 0, groups=groups)
        self._requests.settle(ids, groups)  # first, as a client may at once name what it is sent
        tracked = time.monotonic()
        with self.watchdog.vetted(report) as vetted:
            self._publish(vetted)
        now = time.monotonic()
        self.timings.append(FrameTiming(now, now - received, tracked - started))
        self.frames += 1
        try:
            self._tracker.learn()
        except Exception as error:  # noqa: BLE001  The tracks were right; one memory is missing.
            self._note("learning failed", error)

    def _prepare(self, capture: Capture, received: float) -> None:
        """Bring the tracker up to date with what happened since its last frame."""
        tracker = self._tracker
        tuned = {name: getattr(self._config(), name) for name in TUNABLE}
        if any(getattr(tracker.config, name) != value for name, value in tuned.items()):
            tracker.config = replace(tracker.config, **tuned)
        if self._last_received <= self.watchdog.silenced < received:
            tracker.interrupt()
        self._last_received = received
        while due := self._requests.take(capture.frame):
            request, since = due
            try:
                self._apply(request, since)
            except ValueError as error:  # such as a box that was given before the image's size
                self.refusal = Problem(f"target {request.id}: {error}", time.monotonic())
                logger.error("%s", self.refusal.text)
                if isinstance(request, SetRequest):
                    request.refusal = str(error)

    def _apply(self, request: Request, since: list[Frame]) -> None:
        tracker = self._tracker
        if isinstance(request, ChooseRequest):
            self._requests.chosen = request.id
        elif isinstance(request, ClearRequest):
            tracker.clear_target(request.id)
        elif request.frame is not None:
            is_alone = not (request.add and tracker.tracks)
            tracker.set_target(
                request.frame,
                request.description,
                request.box,
                add=request.add,
                point=request.point,
                target_id=request.id,
                since=since,
            )
            if is_alone:  # nothing else moves the choice, so it cannot slide to another track
                self._requests.chosen = 0 if request.is_group else request.id

    def _track(self, capture: Capture) -> list[Track]:
        """Track a frame, with whatever the user's detector has found since the last."""
        tracker, present = self._tracker, capture.frame
        detected: list[Detection] | None = None
        if batch := self._detections.take(capture.stamp_ns):
            try:
                stamp = batch.stamp or capture.stamp_ns
                frame, since = self._requests.frames_since(stamp, present)
                detected = batch.in_reference(tracker.aligned)
            except ValueError as error:
                self._detections.warn_once("frame", f"Detections are ignored: {error}")
            else:
                if frame is not present:
                    tracker.add_detections(frame, detected, since=since)
                    detected = None
        return tracker.update(present, detected, defer=True)

    def _publish(self, report: Report) -> None:
        try:
            self._outlet(report)
        except Exception as error:  # noqa: BLE001  The next frame may well get through.
            self._note("publishing failed", error)

    def _note(self, what: str, error: Exception) -> None:
        self.errors += 1
        self.error = Problem(f"{what}: {type(error).__name__}: {error}", time.monotonic())
        if self.error.when - self._errors_logged.get(what, -math.inf) > ERROR_LOG_PERIOD:
            self._errors_logged[what] = self.error.when
            logger.error("%s.\n%s", what.capitalize(), traceback.format_exc())
