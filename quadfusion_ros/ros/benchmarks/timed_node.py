"""The real node, which on ending writes how long `Tracker.update` took for each frame.

python -m quadfusion_ros.ros.benchmarks.timed_node FILE --ros-args ...
"""

import json
import sys
import time
from pathlib import Path
from unittest.mock import patch

from quadfusion_ros.ros.main import main
from quadfusion_ros.sensors.frame import Frame
from quadfusion_ros.tracking.track import Track
from quadfusion_ros.tracking.tracker import Tracker


def run(file: Path) -> int:
    timings: list[tuple[float | None, float]] = []  # a frame's stamp, and seconds
    update = Tracker.update

    def timed_update(tracker: Tracker, frame: Frame) -> list[Track]:
        started = time.monotonic()
        tracks = update(tracker, frame)
        timings.append((frame.stamp, time.monotonic() - started))
        return tracks

    with patch.object(Tracker, "update", timed_update):
        exit_code = main()
    file.write_text(json.dumps(timings))
    return exit_code


if __name__ == "__main__":
    raise SystemExit(run(Path(sys.argv[1])))
