"""From a frame's windows to one set of features, whichever sensors are present."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from quadfusion_ros.model.merge import HISTORY
from quadfusion_ros.model.sam2.encoder import STRIDE, Features
from quadfusion_ros.model.sam2.positions import middle_of
from quadfusion_ros.model.sam2.steps import Sam2Steps
from quadfusion_ros.sensors.aligned_frame import AlignedFrame, View
from quadfusion_ros.sensors.frame import Sensor
from quadfusion_ros.tracking.bases.interface import Query
from quadfusion_ros.tracking.bases.sam2.displacement import Displacement
from quadfusion_ros.tracking.bases.sam2.sensor_memory import SensorMemory, no_evidence
from quadfusion_ros.tracking.window import Window, crop

_NO_LANGUAGE = np.zeros(512, np.float32)
_DRIFT = 0.04  # of its side: how far off a window may be, to save encoding a picture again


class Encoding(NamedTuple):
    """One sensor's three feature levels and pixels, for a batch of windows."""

    coarse: Tensor
    middle: Tensor
    fine: Tensor
    pixels: Tensor

    @property
    def features(self) -> Features:
        return Features(self.coarse, self.middle, self.fine)

    def rows(self, start: int, count: int = 1) -> "Encoding":
        return Encoding(*(level[start : start + count] for level in self))


class _Kept(NamedTuple):
    image: np.ndarray
    window: Window  # in that picture
    encoding: Encoding


@dataclass(eq=False)
class SensorState:
    """What the fusion keeps for one target. Tensors have a batch axis of one."""

    memories: dict[Sensor, SensorMemory] = field(default_factory=dict)
    history: dict[Sensor, Tensor] = field(default_factory=dict)
    displacement: Displacement = field(default_factory=Displacement)
    frame: AlignedFrame | None = None  # the latest
    encodings: dict[Window, dict[Sensor, Encoding]] = field(default_factory=dict)  # of that frame
    # For each sensor and grid, in case the others wake or a slow camera repeats itself.
    kept: dict[tuple[Sensor, int], _Kept] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class FusedFeatures:
    """A batch of B windows, seen through S sensors."""

    windows: list[Window]
    present: list[Sensor]  # those S, and any that were left out
    features: Features  # merged
    sources: dict[Sensor, Tensor]  # each sensor's own coarse features
    shares: Tensor  # (B, S)
    sight: Tensor  # (B, S), 0 for a blind sensor and 1 for one that sees or has a share


class MultimodalEncoder:
    """Serves one batch of queries, whose appearances have a `SensorState` as their `sensors`.

    It encodes each sensor at most once, and only when it is asked to.
    """

    def __init__(
        self,
        steps: Sam2Steps,
        device: torch.device,
        aligned: AlignedFrame,
        queries: Sequence[Query],
        first: Sequence[Sensor],
        grid: int,
    ) -> None:
        """The windows are chosen to suit the sensors that will be needed `first`, and have `grid`
        tokens along a side."""
        self._steps, self._device, self._aligned, self._queries = steps, device, aligned, queries
        self._views, self._grid = aligned.usable, grid
        self._states: list[SensorState] = [query.appearance.sensors for query in queries]
        self._encodings: dict[Sensor, Encoding] = {}
        self._batches: dict[tuple[Sensor, ...], Encoding] = {}
        for state in self._states:
            if state.frame is not aligned:
                state.frame, state.encodings = aligned, {}
                kept = state.kept.items()
                state.kept = {key: k for key, k in kept if _repeats(self._views.get(key[0]), k)}
        self.windows = [self._steadied(query, first) for query in queries]

    def encode(self, sensors: Sequence[Sensor]) -> dict[Sensor, Encoding]:
        """Each sensor's encoding, from one batch of what is new."""
        wanted = {s: self._own_windows(s) for s in sensors if s not in self._encodings}
        for sensor, windows in wanted.items():
            kept = [state.kept.get((sensor, self._grid)) for state in self._states]
            rows = [
                k.encoding
                for k, w in zip(kept, windows, strict=True)
                if k and _drift(k.window, w) < 1e-6
            ]
            if len(rows) == len(windows):
                self._encodings[sensor] = Encoding(*map(torch.cat, zip(*rows, strict=True)))
        if new := [sensor for sensor in wanted if sensor not in self._encodings]:
            size, count = self._grid * STRIDE, len(self.windows)
            pixels = torch.cat([crop(self._views[s], wanted[s], size, self._device) for s in new])
            batch = Encoding._make((*self._steps.encode(pixels), pixels))
            self._encodings |= {s: batch.rows(i * count, count) for i, s in enumerate(new)}
            self._batches[tuple(new)] = batch
        # Backwards, so that a target's first window, its likeliest, has the last word.
        for row, state in reversed([*enumerate(self._states)]):
            for sensor, windows in wanted.items():
                encoding = self._encodings[sensor].rows(row)
                state.encodings.setdefault(self.windows[row], {})[sensor] = encoding
                image = self._views[sensor].image
                state.kept[sensor, self._grid] = _Kept(image, windows[row], encoding)
        return {sensor: self._encodings[sensor] for sensor in sensors}

    def fuse(self, sensors: Sequence[Sensor], leading: Sequence[int] = (0,)) -> FusedFeatures:
        """Only the `leading` rows, each target's likeliest window, tell how well a sensor sees it:
        another may lie on a blank wall."""
        encodings, present, count = self.encode(sensors), list(self._views), len(self.windows)
        sources = {sensor: encoding.coarse for sensor, encoding in encodings.items()}
        if len(sensors) == 1:
            features = encodings[sensors[0]].features
            whole = features.coarse.new_ones(count, 1)
            return FusedFeatures(self.windows, present, features, sources, whole, whole)

        evidence, clarity = [], []
        for row, state in enumerate(self._states):
            for sensor, coarse in sources.items():
                if sensor not in state.history:
                    state.history[sensor] = torch.zeros(1, HISTORY, device=self._device)
                memory = state.memories.get(sensor)
                template, filters = (
                    memory.evidence if memory else no_evidence(coarse[row : row + 1])
                )
                template = middle_of(template, self._grid**2 // 4)
                evidence.append((template, filters, state.history[sensor]))
                clarity.append(
                    [memory.first_clarity, memory.latest_clarity] if memory else [0.0, 0.0]
                )
        templates, filters, history = (
            torch.cat(rows).unflatten(0, (count, -1)) for rows in zip(*evidence, strict=True)
        )
        tokens = [query.language for query in self._queries]
        *merged, shares, sight, history = self._steps.fuse(
            *self._stacked(sensors),
            templates,
            filters,
            torch.tensor(clarity).unflatten(0, (count, -1)),
            history,
            torch.tensor([[list(Sensor).index(sensor) for sensor in sensors]] * count),
            torch.from_numpy(np.stack([_NO_LANGUAGE if x is None else x for x in tokens])),
            torch.tensor([float(token is not None) for token in tokens]),
        )
        for row in leading:
            self._states[row].history.update(zip(sensors, history[row].split(1), strict=True))
        return FusedFeatures(self.windows, present, Features(*merged), sources, shares, sight)

    def _stacked(self, sensors: Sequence[Sensor]) -> list[Tensor]:
        """Each level as (B, S, ...). Sensors that were encoded together need no copy."""
        if batch := self._batches.get(tuple(sensors)):
            return [level.unflatten(0, (len(sensors), -1)).transpose(0, 1) for level in batch]
        levels = zip(*(self._encodings[sensor] for sensor in sensors), strict=True)
        return [torch.stack(level, 1) for level in levels]

    def _own_windows(self, sensor: Sensor) -> list[Window]:
        """The windows as they lie in one sensor's picture."""
        return [
            _moved(window, state.displacement.shift(self._aligned, sensor))
            for window, state in zip(self.windows, self._states, strict=True)
        ]

    def _steadied(self, query: Query, sensors: Sequence[Sensor]) -> Window:
        """The last window again, if it is close enough and a slow camera has no new picture."""
        state: SensorState = query.appearance.sensors
        for sensor in sensors:
            if kept := state.kept.get((sensor, self._grid)):
                window = _moved(kept.window, -state.displacement.shift(self._aligned, sensor))
                if _drift(window, query.window) < _DRIFT:
                    return window
        return query.window


def _repeats(view: View | None, kept: _Kept) -> bool:
    return view is not None and view.repeated and view.image is kept.image


def _moved(window: Window, shift: np.ndarray) -> Window:
    return replace(window, x=window.x + float(shift[0]), y=window.y + float(shift[1]))


def _drift(window: Window, wanted: Window) -> float:
    return float(np.abs(np.subtract(window.box, wanted.box)).max() / wanted.side)
