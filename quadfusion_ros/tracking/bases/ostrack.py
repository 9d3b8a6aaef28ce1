"""QuadFusion on OSTrack: from windows to candidates."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from quadfusion_ros.boxes import Box, area, as_box, clipped, intersection
from quadfusion_ros.config import TrackerConfig
from quadfusion_ros.errors import SetupError
from quadfusion_ros.model.execution.runtime import Runtime
from quadfusion_ros.model.ostrack.network import (
    SEARCH_CONTEXT,
    STREAMS,
    TEMPLATE_CONTEXT,
    load_ostrack,
)
from quadfusion_ros.model.ostrack.steps import OstrackSteps
from quadfusion_ros.sensors.aligned_frame import AlignedFrame, View
from quadfusion_ros.sensors.frame import Sensor
from quadfusion_ros.tracking.bases.interface import Candidate, Query
from quadfusion_ros.tracking.window import Window, crop

logger = logging.getLogger(__name__)

_CONFIDENT = 0.5  # a score from which a sensor that has no template may take one
_BLIND = 4.0  # the deviation in grey levels below which a template shows nothing
_MIN_EXTENT = 8.0  # pixels; a window around a box that has collapsed must still hold the target


@dataclass(eq=False)
class OstrackAppearance:
    templates: dict[Sensor, Tensor] = field(default_factory=dict)  # tokens; they never change
    blind: set[Sensor] = field(default_factory=set)  # whose template is only there for lack of any
    sentence: Tensor | None = None


class OstrackBase:
    def __init__(self, config: TrackerConfig, runtime: Runtime) -> None:
        if config.weights in ("", "untrained"):
            raise SetupError(
                "base ostrack has no shipped weights, and untrained it follows nothing. Train it "
                "with `quadfusion train config/training/paper.yaml` (see docs/training.md) and "
                "set weights to the result, or use base sam2."
            )
        network = load_ostrack(config.weights, runtime.scan_backend)
        self._size = size = network.architecture.size
        if config.preset != "auto" and runtime.placement.window_size != size:
            raise ValueError(f"{config.weights} is for {size} px windows; set preset to auto")
        runtime.placement = replace(runtime.placement, window_size=size)
        self._streams = set(network.streams)
        if "language" in self._streams and Path(config.detector_model).name != network.text_model:
            self._streams.remove("language")
            logger.warning(
                "%s was trained on sentences read by %s, so with detector_model %s its language "
                "stream is off",
                *(config.weights, network.text_model, config.detector_model),
            )
        self.steps = OstrackSteps(network, Path(config.weights).expanduser(), runtime)
        self._device = runtime.device
        self.steps.language(torch.zeros(1, network.language.in_features))  # compile it now

    def window(self, box: Box) -> Window:
        return Window.around(box, SEARCH_CONTEXT * _extent(box))

    def initialise(
        self, aligned: AlignedFrame, box: Box, language: np.ndarray | None, rough: bool = False
    ) -> tuple[OstrackAppearance, Candidate[AlignedFrame]]:
        appearance = OstrackAppearance()
        self._take_templates(appearance, aligned, box)
        weights = dict.fromkeys(appearance.templates, 1 / len(appearance.templates))
        return appearance, Candidate(box, 1.0, weights, observation=aligned)

    def predict(
        self, aligned: AlignedFrame, queries: Sequence[Query[OstrackAppearance]]
    ) -> list[list[Candidate[AlignedFrame]]]:
        views, windows = self._views(aligned), [query.window for query in queries]
        crops = {sensor: crop(v, windows, self._size, self._device) for sensor, v in views.items()}
        streams = [self._streams_of(query, list(views)) for query in queries]
        rows = [(row, *stream) for row, found in enumerate(streams) for stream in found]
        if not rows:
            return [[] for _ in queries]
        (encoded,) = self.steps.encode(
            torch.cat([template for _, _, _, template in rows]),
            torch.stack([crops[sensor][row] for row, _, sensor, _ in rows]),
        )
        present = np.zeros((len(queries), len(STREAMS)), bool)
        present[[row for row, *_ in rows], [slot for _, slot, *_ in rows]] = True
        if not present.all():  # an absent stream is masked, so any tokens will do for it
            sources = np.maximum(present.cumsum() - 1, 0).tolist()
            encoded = torch.stack([encoded[source] for source in sources])
        tokens = encoded.unflatten(0, present.shape)
        (peaks,) = self.steps.locate(tokens, torch.from_numpy(present))
        return [
            _candidates(aligned, window, found, candidates) if found else []
            for window, found, candidates in zip(windows, streams, peaks.cpu().numpy(), strict=True)
        ]

    def update_memory(
        self, updates: Sequence[tuple[OstrackAppearance, Candidate[AlignedFrame]]]
    ) -> None:
        for appearance, candidate in updates:
            if candidate.observation and candidate.score >= _CONFIDENT:
                self._take_templates(appearance, candidate.observation, candidate.box)

    def _views(self, aligned: AlignedFrame) -> dict[Sensor, View]:
        """Those of the sensors that the network was trained on, unless there are only others."""
        known = {s: view for s, view in aligned.usable.items() if s.value in self._streams}
        return known or aligned.usable

    def _take_templates(
        self, appearance: OstrackAppearance, aligned: AlignedFrame, box: Box
    ) -> None:
        """Give one to each sensor that has none and sees now."""
        window = Window.around(box, TEMPLATE_CONTEXT * _extent(box))
        seeing: dict[Sensor, Tensor] = {}
        blind: dict[Sensor, Tensor] = {}
        for sensor, view in self._views(aligned).items():
            if sensor not in appearance.templates or sensor in appearance.blind:
                pixels = crop(view, [window], self._size // 2, torch.device("cpu"))
                (blind if _is_blank(pixels, window, aligned) else seeing)[sensor] = pixels
        if not seeing and not appearance.templates:
            seeing, appearance.blind = blind, set(blind)
        else:
            appearance.blind -= seeing.keys()
        for sensor, pixels in seeing.items():
            (appearance.templates[sensor],) = self.steps.template(pixels)

    def _streams_of(
        self, query: Query[OstrackAppearance], sensors: list[Sensor]
    ) -> list[tuple[int, Sensor, Tensor]]:
        """Each stream's slot, the sensor whose window it searches, and its template."""
        appearance: OstrackAppearance = query.appearance
        streams = [
            (slot, sensor, appearance.templates[sensor])
            for slot, sensor in enumerate(Sensor)
            if sensor in sensors and sensor in appearance.templates
        ]
        if streams and query.language is not None and "language" in self._streams:
            if appearance.sentence is None:
                (appearance.sentence,) = self.steps.language(torch.tensor(query.language)[None])
            streams.append((len(Sensor), streams[0][1], appearance.sentence))
        return streams


def _extent(box: Box) -> float:
    return max(float(np.sqrt(area(box))), _MIN_EXTENT)


def _is_blank(pixels: Tensor, window: Window, aligned: AlignedFrame) -> bool:
    """Judged inside the image, because the grey around it would count as contrast."""
    inside = window.to_fractions(clipped(window.box, aligned.size))
    x, y, width, height = np.multiply(inside, pixels.shape[1]).astype(int)
    margin = int(pixels.shape[1] / window.side) + 2
    part = pixels.numpy()[0, y + margin : y + height - margin, x + margin : x + width - margin]
    return part.size == 0 or part[::2, ::2].std(axis=(0, 1)).max() < _BLIND


def _candidates(
    aligned: AlignedFrame,
    window: Window,
    streams: list[tuple[int, Sensor, Tensor]],
    peaks: np.ndarray,
) -> list[Candidate[AlignedFrame]]:
    candidates = []
    # A rival that only the Hann window held back must not outscore a plausible first choice.
    ceiling = peaks[0, 0] if peaks[0, 0] > _CONFIDENT / 2 else 1.0
    for score, *numbers in peaks.tolist():
        box = intersection(window.from_fractions(as_box(numbers[:4])), (0, 0, *aligned.size))
        weights: dict[Sensor, float] = {}
        for slot, sensor, _ in streams:  # the language stream counts for the sensor it searches
            weights[sensor] = weights.get(sensor, 0.0) + numbers[4 + slot]
        if score > 0 and box[2:].min() >= 1:
            capped = float(min(score, ceiling))
            candidates.append(Candidate(as_box(box), capped, weights, observation=aligned))
    return candidates
