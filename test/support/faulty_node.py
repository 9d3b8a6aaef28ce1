"""The real node, slowed or broken as the file named in FAULT_FILE says."""

import os
import sys
import time
from pathlib import Path

from quadfusion_ros.cli.main import main
from quadfusion_ros.ros import messages
from quadfusion_ros.tracking.tracker import Tracker

update = Tracker.update


def breakable(name, function):
    def call(*arguments):
        if Path(os.environ["FAULT_FILE"]).read_text() == name:
            raise RuntimeError(f"cannot make {name}")
        return function(*arguments)

    return call


def faulty_update(tracker, *arguments, **options):
    fault = Path(os.environ["FAULT_FILE"])
    if fault.read_text() == "fail":
        raise RuntimeError("CUDA out of memory")
    if fault.read_text() == "slow":
        time.sleep(0.1)
    while fault.read_text() == "hang":
        fault.with_suffix(".hanging").touch()
        time.sleep(0.05)
    return update(tracker, *arguments, **options)


if __name__ == "__main__":
    Tracker.update = faulty_update
    messages.track_array = breakable("tracks", messages.track_array)
    messages.masks = breakable("masks", messages.masks)
    raise SystemExit(main(["node", *sys.argv[1:]]))
