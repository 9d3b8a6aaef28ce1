"""QuadFusion on SAM 2.1: from windows to sightings, and from sightings to memories."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch

from quadfusion_ros.boxes import Box, area
from quadfusion_ros.config import TrackerConfig
from quadfusion_ros.model.execution.runtime import Runtime
from quadfusion_ros.model.merge import centre_tokens
from quadfusion_ros.model.sam2.decoder import BOX_MASKS, Masks
from quadfusion_ros.model.sam2.encoder import Features
from quadfusion_ros.model.sam2.steps import Sam2Steps
from quadfusion_ros.sensors.frame import Sensor
from quadfusion_ros.sensors.scene import Scene
from quadfusion_ros.tracking.base import Query, Sighting
from quadfusion_ros.tracking.outline import Margins, mask_of, overlay
from quadfusion_ros.tracking.response import footprint
from quadfusion_ros.tracking.sam2_glance import glances
from quadfusion_ros.tracking.sam2_memory import Memory, MemoryBank
from quadfusion_ros.tracking.sam2_senses import Senses, SensorState
from quadfusion_ros.tracking.sam2_sightings import Interpreter
from quadfusion_ros.tracking.track import Mask
from quadfusion_ros.tracking.window import Window

# A window's side, in square roots of the target's area. With more, a target spans too few
# tokens to be told from its neighbours.
_CONTEXT = 3.5
_MIN_SIDE = 80.0  # pixels; enlarging further only enlarges blur
_CLOSE_UP = 0.63  # of the window, for the first mask
_STORE_EVERY = 3  # trusted frames
_SURE, _ALONE = 0.6, 0.9  # the score, and one sensor's weight, above which the others may rest


@dataclass(eq=False)
class Appearance:
    bank: MemoryBank
    senses: SensorState = field(default_factory=SensorState)
    margins: Margins = field(default_factory=Margins)
    unstored: int = 0  # trusted frames since the last memory
    carrier: Sensor | None = None  # the sensor that carries a sure track alone
    rested: int = 0  # frames in a row for which the other sensors were left out

    @property
    def is_due(self) -> bool:
        """Whether its next trusted frame becomes a memory, which needs every sensor."""
        return self.unstored + 1 >= _STORE_EVERY or not self.bank.recent

    @property
    def may_rest(self) -> bool:
        return not self.is_due and self.rested + 1 < _STORE_EVERY


class Sam2Base:
    def __init__(self, config: TrackerConfig, runtime: Runtime) -> None:
        self._steps = Sam2Steps(config, runtime)
        self._senses = Senses(self._steps, runtime.device)

    def window(self, box: Box) -> Window:
        return window_for(box)

    def enrol(
        self, scene: Scene, box: Box, language: np.ndarray | None, rough: bool = False
    ) -> tuple[Appearance, Sighting]:
        appearance, window = Appearance(MemoryBank(self._steps)), self.window(box)
        queries = [Query(appearance, window.scaled(zoom), language) for zoom in (1, _CLOSE_UP)]
        percept = self._senses.perceive(scene, queries)
        masks = self._prompted(percept.features, percept.windows, box)
        wide, close = glances(percept, masks, torch.zeros_like(percept.features.coarse[:, :2]))
        options = [overlay(wide.logits[k], close.logits[k], _CLOSE_UP) for k in BOX_MASKS]
        qualities = (wide.qualities + close.qualities)[BOX_MASKS] / 2
        fractions = wide.window.to_fractions(box)
        logits, choice = mask_of(fractions, options, qualities)
        if not rough:
            appearance.margins = Margins.between(logits, fractions)
        evidence = (wide, wide.pointers[:, BOX_MASKS[choice]])
        sighting = Sighting(box, 1.0, wide.mix, Mask(logits, wide.window.box), evidence)
        self._store(appearance, sighting)
        return appearance, sighting

    def look(self, scene: Scene, queries: Sequence[Query]) -> list[list[Sighting]]:
        """Encoding is most of the work, so sensors that weigh little are left out for as long as
        every track is sure, except in frames that may become memories."""
        appearances = [query.appearance for query in queries]
        carrier, *others = {a.carrier if a.may_rest else None for a in appearances}
        rests = not others and carrier in scene.usable and len(scene.usable) > 1
        found = self._look(scene, queries, carrier) if rests else []
        if not (rests and all(map(_carrier, found))):
            rests, found = False, self._look(scene, queries, None)
        # Backwards, so that a target's first window, its likeliest, has the last word.
        for appearance, sightings in dict(zip(appearances[::-1], found[::-1], strict=True)).items():
            appearance.carrier = _carrier(sightings)
            appearance.rested = appearance.rested + 1 if rests else 0
        return found

    def learn(self, lessons: Sequence[tuple[Appearance, Sighting]]) -> None:
        for appearance, sighting in lessons:
            if appearance.is_due:
                self._store(appearance, sighting)
            else:
                appearance.unstored += 1

    def _look(
        self, scene: Scene, queries: Sequence[Query], only: Sensor | None
    ) -> list[list[Sighting]]:
        percept = self._senses.perceive(scene, queries, only)
        indices = [query.appearance.bank.index for query in queries]
        batch = indices[0] if len(indices) == 1 else map(torch.cat, zip(*indices, strict=True))
        *index, discriminants = batch
        masks = Masks(*self._steps.follow(*percept.features, *index))
        pairs = [*zip(queries, glances(percept, masks, discriminants), strict=True)]
        for appearance, mix in {q.appearance: glance.mix for q, glance in pairs[::-1]}.items():
            appearance.bank.adapt(mix)
        found = []
        for query, glance in pairs:
            outline = partial(self._prompted, glance.features, [glance.window])
            interpreter = Interpreter(glance, query.appearance.margins, scene.size, outline)
            found.append(interpreter.sightings(query.expected))
        return found

    def _prompted(self, features: Features, windows: Sequence[Window], box: Box) -> Masks:
        corners = torch.tensor([window.to_fractions(box) for window in windows]).reshape(-1, 2, 2)
        return Masks(*self._steps.prompt(*features, corners.cumsum(1)))

    def _store(self, appearance: Appearance, sighting: Sighting) -> None:
        assert sighting.mask
        (glance, pointer), templates = sighting.evidence, appearance.senses.templates
        newcomers = [s for s in glance.sources if s not in templates and glance.mix[s] > 0]
        templates.update({sensor: centre_tokens(glance.sources[sensor]) for sensor in newcomers})
        first, coarse = not appearance.bank.anchors, glance.features.coarse
        # SAM 2 stores a prompted mask as certain.
        logits = torch.from_numpy(sighting.mask.logits * (100 if first else 1))[None]
        place = footprint(glance.window.to_fractions(sighting.box), self._steps.grid)
        (tokens,) = self._steps.write(coarse, logits)
        memory = Memory(
            glance.sources, logits, place, pointer, sighting.score, glance.mix, coarse, tokens
        )
        appearance.bank.add(memory, anchor=first or bool(newcomers))
        appearance.unstored = 0


def window_for(box: Box) -> Window:
    """It takes on half of the target's shape, which gives a thin target more tokens across."""
    width, height = box[2:]
    stretch = (height / width) ** 0.25
    side = max(_CONTEXT * float(np.sqrt(area(box))), 2 * width * stretch, 2 * height / stretch)
    return Window.around(box, max(side, _MIN_SIDE), stretch)


def _carrier(sightings: list[Sighting]) -> Sensor | None:
    best = max(sightings, key=lambda sighting: sighting.score, default=None)
    if best and best.score >= _SURE and best.weights[best.main_sensor] > _ALONE:
        return best.main_sensor
    return None
