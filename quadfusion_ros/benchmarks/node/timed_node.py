"""The real node, which on ending writes how long `Tracker.update` took for each frame.

python -m quadfusion_ros.benchmarks.node.timed_node FILE --ros-args ...
"""

import json
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from quadfusion_ros.grounding.detections import Detection
from quadfusion_ros.ros.main import main
from quadfusion_ros.sensors.frame import Frame
from quadfusion_ros.tracking.track import Track
from quadfusion_ros.tracking.tracker import Tracker


def run(file: Path) -> int:
    timings: list[tuple[float | None, float]] = []  # a frame's stamp, and seconds

    class TimedTracker(Tracker):
        def update(
            self,
            frame: Frame,
            detections: Iterable[Detection] | None = None,
            *,
            defer: bool = False,
        ) -> list[Track]:
            started = time.monotonic()
            tracks = super().update(frame, detections, defer=defer)
            timings.append((frame.stamp, time.monotonic() - started))
            return tracks

    exit_code = main(tracker_type=TimedTracker)
    file.write_text(json.dumps(timings))
    return exit_code


if __name__ == "__main__":
    raise SystemExit(run(Path(sys.argv[1])))
