"""Tracks as CSV: one row for each frame and track."""

import csv
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from quadfusion_ros.output import replacing
from quadfusion_ros.sensors.frame import Sensor
from quadfusion_ros.tracking.track import Track

FORMAT_VERSION = 1
COLUMNS = (
    "frame", "stamp", "id", "state", "x", "y", "width", "height", "score", "rgb_weight",
    "thermal_weight", "event_weight", "reacquisitions", "description", "format_version",
)  # fmt: skip


@contextmanager
def track_csv(path: Path) -> Iterator[Callable[[int, float, Iterable[Track]], None]]:
    """Gives a function that takes a frame's number, stamp and tracks."""

    def write(frame: int, stamp: float, tracks: Iterable[Track]) -> None:
        writer.writerows([frame, f"{stamp:.6f}", *_cells(t), FORMAT_VERSION] for t in tracks)

    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(COLUMNS)
        yield write


def _spreadsheet_text(text: str) -> str:
    """On one line, and behind an apostrophe where a spreadsheet would take it for a formula."""
    line = "".join(c if c.isprintable() else " " for c in text).strip()
    return "'" + line if line.startswith(("=", "+", "-", "@")) else line


def _cells(track: Track) -> list[int | str]:
    box = [f"{value:.2f}" for value in track.box] if track.box else [""] * 4
    score = "" if math.isnan(track.score) else f"{track.score:.3f}"
    weights = [f"{track.weights.get(s, 0):.3f}" if track.weights else "" for s in Sensor]
    text = _spreadsheet_text(track.description)
    return [track.id, track.state.name, *box, score, *weights, track.reacquisitions, text]
