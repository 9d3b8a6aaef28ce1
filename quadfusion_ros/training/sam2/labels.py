"""Let the base label the people in RGB-thermal videos that have no boxes."""

import json
from pathlib import Path
from typing import Any

import torch

from quadfusion_ros.config import TrackerConfig
from quadfusion_ros.data.streams import Video
from quadfusion_ros.output import write_text
from quadfusion_ros.sensors.frame import Frame
from quadfusion_ros.tracking.tracker import Tracker

_RUN, _STRIDE = 48, 4  # frames
_MIN_SCORE = 0.7


def label_videos(folder: Path, file: Path, device: torch.device) -> list[dict[str, Any]]:
    """Short runs of model-labelled boxes, kept in `file`. A row is a frame's index and its box."""
    if not file.exists():
        tracker = Tracker(TrackerConfig(device=str(device), weights="untrained", preset="fast"))
        videos = sorted(path for path in folder.iterdir() if path.is_dir())
        file.parent.mkdir(parents=True, exist_ok=True)
        write_text(file, json.dumps([run for video in videos for run in _runs(tracker, video)]))
        tracker.close()
    return json.loads(file.read_bytes())


def _runs(tracker: Tracker, folder: Path) -> list[dict[str, Any]]:
    rgb, thermal = Video.open(folder / "rgb.mp4"), Video.open(folder / "thermal.mp4")
    runs = []
    for start in range(1, len(rgb) - _RUN, _RUN):
        indices = range(start, start + _RUN, _STRIDE)
        frames = map(Frame, rgb.read(indices), thermal.read(indices, grey=True))
        tracker.reset()
        tracker.set_target(next(frames), "the person")
        if tracker.tracks[0].box is None:
            continue
        rows = []
        for index, frame in zip(indices[1:], frames, strict=True):
            (track,) = tracker.update(frame)
            if track.box is None or track.score < _MIN_SCORE:
                break
            rows.append([index, *track.box])
        if len(rows) > 1:
            runs.append({"video": folder.name, "rows": rows})
    return runs
