"""QuadFusion on SAM 2.1: from windows to candidates, and from candidates to memories."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from quadfusion_ros.boxes import Box, are_apart, area
from quadfusion_ros.config import TrackerConfig
from quadfusion_ros.model.execution.runtime import Runtime
from quadfusion_ros.model.sam2.decoder import BOX_MASKS, Masks
from quadfusion_ros.model.sam2.positions import side_of
from quadfusion_ros.model.sam2.steps import Sam2Steps
from quadfusion_ros.sensors.aligned_frame import AlignedFrame
from quadfusion_ros.sensors.frame import Sensor
from quadfusion_ros.tracking.bases.interface import Candidate, Query
from quadfusion_ros.tracking.bases.sam2.assessment import remember
from quadfusion_ros.tracking.bases.sam2.candidates import (
    CandidateExtractor,
    Sam2Candidate,
    Sam2Observation,
)
from quadfusion_ros.tracking.bases.sam2.decoder_output import (
    DecoderOutput,
    decoder_outputs,
    prompted,
)
from quadfusion_ros.tracking.bases.sam2.encoder import (
    FusedFeatures,
    MultimodalEncoder,
    SensorState,
)
from quadfusion_ros.tracking.bases.sam2.masks import Margins, mask_of, overlay
from quadfusion_ros.tracking.bases.sam2.memory import Memory, MemoryBank
from quadfusion_ros.tracking.bases.sam2.response import footprint
from quadfusion_ros.tracking.track import Mask
from quadfusion_ros.tracking.window import Window

# A window's side, in square roots of the target's area. With more, a target spans too few
# tokens to be told from its neighbours.
_CONTEXT = 3.5
_MIN_SIDE = 80.0  # pixels; enlarging further only enlarges blur
_CLOSE_UP = 0.63  # of the window, for the first mask
_STORE_EVERY = 3  # trusted frames
_SURE, _ALONE = 0.6, 0.9  # the score, and one sensor's weight, above which the others may rest
_FOUND = 0.4  # the score under which the rest of a tight window is looked at too


@dataclass(eq=False)
class Sam2Appearance:
    bank: MemoryBank
    sensors: SensorState = field(default_factory=SensorState)
    margins: Margins = field(default_factory=Margins)
    unstored: int = 0  # trusted frames since the last memory
    carrier: Sensor | None = None  # the sensor that carries a sure track alone
    rested: int = 0  # frames in a row for which the other sensors were left out
    last_awake: dict[Sensor, float] = field(default_factory=dict)  # stamps; they wake in turn

    @property
    def is_due(self) -> bool:
        """Whether its next trusted frame becomes a memory, which needs a resting sensor too."""
        return self.unstored + 1 >= _STORE_EVERY or not self.bank.recent

    @property
    def may_rest(self) -> bool:
        return not self.is_due and self.rested + 1 < _STORE_EVERY


class _Plan(NamedTuple):
    """How much of a window is encoded."""

    grid: int
    sensors: tuple[Sensor, ...]


class Sam2Base:
    def __init__(self, config: TrackerConfig, runtime: Runtime) -> None:
        self._steps = Sam2Steps(config, runtime)
        self._encoder = partial(MultimodalEncoder, self._steps, runtime.device)

    def window(self, box: Box) -> Window:
        return window_for(box)

    def initialise(
        self, aligned: AlignedFrame, box: Box, language: np.ndarray | None, rough: bool = False
    ) -> tuple[Sam2Appearance, Sam2Candidate]:
        appearance, window = Sam2Appearance(MemoryBank(self._steps)), self.window(box)
        queries = [Query(appearance, window.scaled(zoom), language) for zoom in (1, _CLOSE_UP)]
        state, sensors = appearance.sensors, list(aligned.usable)
        state.displacement.register(aligned, box, {}, sensors)
        encoder = self._encoder(aligned, queries, sensors, self._steps.grid)
        # Which sensors show an object in the box decides how they are merged for the first mask.
        encoder.encode(sensors)
        remember(self._steps, state, encoder.windows[0], box, dict.fromkeys(sensors, 0.0))
        fused = encoder.fuse(sensors)
        masks = prompted(self._steps, fused.features, fused.windows, box)
        wide, close = decoder_outputs(fused, masks, torch.zeros_like(fused.features.coarse[:, :2]))
        options = [overlay(wide.logits[k], close.logits[k], _CLOSE_UP) for k in BOX_MASKS]
        qualities = (wide.qualities + close.qualities)[BOX_MASKS] / 2
        fractions = wide.window.to_fractions(box)
        logits, choice = mask_of(fractions, options, qualities)
        if not rough:
            appearance.margins = Margins.between(logits, fractions)
        observation = Sam2Observation(wide, wide.pointers[:, BOX_MASKS[choice]])
        mask, tokens = Mask(logits, wide.window.box), wide.response.features
        candidate = Candidate(box, 1.0, wide.mix, mask, observation, tokens=tokens)
        state.memories = {sensor: state.memories[sensor] for sensor in wide.sources}
        state.displacement.observe(aligned, box, wide.mix)
        shown = {s for s, memory in state.memories.items() if memory.is_clear or wide.mix[s] > 0}
        self._store(appearance, candidate, shown)
        return appearance, candidate

    def predict(
        self, aligned: AlignedFrame, queries: Sequence[Query[Sam2Appearance]]
    ) -> list[list[Sam2Candidate]]:
        """Encoding is most of the work. So while a track is sure, sensors that weigh little rest
        and only a window's middle is encoded, except in frames that may become memories."""
        sensors = tuple(aligned.usable)
        # A target's first window, its likeliest, speaks for it.
        firsts = {query.appearance: query for query in reversed(queries)}
        plans = {q: self._plan(q, sensors, q is firsts[q.appearance]) for q in queries}
        found = self._run(aligned, plans, firsts.values())
        needed = {q: self._needed(plans[q], sensors, q, found[q]) for q in firsts.values()}
        again = {query: plan for query, plan in needed.items() if plan != plans[query]}
        found |= self._run(aligned, again, firsts.values())
        for appearance, query in firsts.items():
            awake = needed[query].sensors
            appearance.carrier = _carrier(found[query])
            appearance.rested = appearance.rested + 1 if len(awake) == 1 else 0
            appearance.last_awake |= dict.fromkeys(awake, aligned.stamp)
        return [found[query] for query in queries]

    def update_memory(self, updates: Sequence[tuple[Sam2Appearance, Sam2Candidate]]) -> None:
        for appearance, candidate in updates:
            state, box = appearance.sensors, candidate.box
            assert state.frame and candidate.mask and candidate.observation
            output = candidate.observation.output
            state.displacement.observe(state.frame, box, output.mix)
            if not appearance.is_due or side_of(output.features.coarse) < self._steps.grid:
                appearance.unstored += 1
                continue
            seeing = {sensor: output.mix[sensor] for sensor in output.sources}
            shown = remember(self._steps, state, output.window, box, seeing, candidate.mask.logits)
            self._store(appearance, candidate, shown)
            awake = state.encodings[output.window]
            for sensor in state.displacement.register(state.frame, box, output.mix, awake):
                state.memories.pop(sensor, None)
                state.history.pop(sensor, None)
                appearance.bank.forget(sensor)
            appearance.bank.index()  # now, so that the next frame need not wait for it

    def warm_up(self, aligned: AlignedFrame, query: Query[Sam2Appearance], box: Box) -> None:
        """Run what only a doubtful frame asks for: a second mask in a window's middle."""
        sensors = list(aligned.usable)
        fused = self._encoder(aligned, [query], sensors, self._steps.tight_grid).fuse(sensors)
        prompted(self._steps, fused.features, fused.windows, box)

    def _plan(
        self, query: Query[Sam2Appearance], sensors: tuple[Sensor, ...], first: bool
    ) -> _Plan:
        appearance = query.appearance
        tight = query.centred and not (query.expected and appearance.is_due)
        if (carrier := appearance.carrier) in sensors:
            resting = [s for s in sensors if s is not carrier and first and not appearance.may_rest]
            woken = sorted(resting, key=lambda s: appearance.last_awake.get(s, -np.inf))[:1]
            sensors = tuple(s for s in sensors if s is carrier or s in woken)
        return _Plan(self._steps.tight_grid if tight else self._steps.grid, sensors)

    def _needed(
        self, plan: _Plan, sensors: tuple[Sensor, ...], query: Query, found: list[Sam2Candidate]
    ) -> _Plan:
        """What a window should have had, given what was `found` with `plan`."""
        if not _carrier(found):
            plan = plan._replace(sensors=sensors)
        inner = query.window.scaled((plan.grid - 0.5) / self._steps.grid).box
        held = any(c.score >= _FOUND and not are_apart(c.box, inner, 0.99) for c in found)
        return plan if held or query.expected is None else plan._replace(grid=self._steps.grid)

    def _run(
        self, aligned: AlignedFrame, plans: Mapping[Query, _Plan], firsts: Collection[Query]
    ) -> dict[Query, list[Sam2Candidate]]:
        """One batch for each distinct plan. The first goes last, so that it has the last word."""
        found: dict[Query, list[Sam2Candidate]] = {}
        for plan in reversed(dict.fromkeys(plans.values())):
            asked = [query for query in plans if plans[query] == plan]
            batch = [
                replace(q, window=q.window.scaled(plan.grid / self._steps.grid)) for q in asked
            ]
            leading = [row for row, query in enumerate(asked) if query in firsts]
            encoder = self._encoder(aligned, batch, plan.sensors, plan.grid)
            fused = encoder.fuse(plan.sensors, leading)
            outputs = self._follow(batch, fused)
            # Memories follow the mix in a target's first window. Those of another mix find the
            # wrong thing, so that window is decoded again once they are rewritten.
            if sum(asked[row].appearance.bank.adapt(outputs[row].mix) for row in leading):
                outputs = self._follow(batch, fused)
            candidates = map(partial(self._candidates, aligned), batch, outputs)
            found.update(zip(asked, candidates, strict=True))
        return found

    def _follow(
        self, queries: Sequence[Query[Sam2Appearance]], fused: FusedFeatures
    ) -> list[DecoderOutput]:
        indices = [query.appearance.bank.index() for query in queries]
        batch = indices[0] if len(indices) == 1 else map(torch.cat, zip(*indices, strict=True))
        *index, discriminants = batch
        masks = Masks(*self._steps.follow(*fused.features, *index))
        return decoder_outputs(fused, masks, discriminants)

    def _candidates(
        self, aligned: AlignedFrame, query: Query[Sam2Appearance], output: DecoderOutput
    ) -> list[Sam2Candidate]:
        prompt = partial(prompted, self._steps, output.features, [output.window])
        extractor = CandidateExtractor(output, query.appearance.margins, aligned.size, prompt)
        found = extractor.candidates(query.expected)
        if query.expected and query.appearance.is_due:
            found += [*extractor.neighbours(found, query.expected)]
        return found

    def _store(
        self, appearance: Sam2Appearance, candidate: Sam2Candidate, shown: set[Sensor]
    ) -> None:
        assert candidate.mask and candidate.observation
        output, pointer = candidate.observation
        newcomers = [s for s in shown if output.mix[s] > 0 and not appearance.bank.is_anchored(s)]
        first, coarse = not appearance.bank.anchors, output.features.coarse
        # SAM 2 stores a prompted mask as certain.
        logits = torch.from_numpy(candidate.mask.logits * (100 if first else 1))[None]
        place = footprint(output.window.to_fractions(candidate.box), self._steps.grid)
        (tokens,) = self._steps.write(coarse, logits)
        memory = Memory(
            dict(output.sources),
            shown,
            logits,
            place,
            pointer,
            candidate.score,
            output.mix,
            coarse,
            tokens,
        )
        appearance.bank.add(memory, anchor=first or bool(newcomers))
        appearance.unstored = 0


def window_for(box: Box) -> Window:
    """It takes on half of the target's shape, which gives a thin target more tokens across."""
    width, height = box[2:]
    stretch = (height / width) ** 0.25
    side = max(_CONTEXT * float(np.sqrt(area(box))), 2 * width * stretch, 2 * height / stretch)
    return Window.around(box, max(side, _MIN_SIDE), stretch)


def _carrier(candidates: list[Sam2Candidate]) -> Sensor | None:
    best = max(candidates, key=lambda candidate: candidate.score, default=None)
    if best and best.score >= _SURE and best.weights[best.main_sensor] > _ALONE:
        return best.main_sensor
    return None
