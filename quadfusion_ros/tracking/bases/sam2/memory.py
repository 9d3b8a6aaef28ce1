"""What the SAM 2 base remembers of one target."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from quadfusion_ros.model.sam2.memory import ANCHOR
from quadfusion_ros.model.sam2.steps import Sam2Steps
from quadfusion_ros.sensors.frame import Sensor

SLOTS = 7
_RECENT = 3
_SPELL = 6  # recent memories, of which the best is kept for longer
_MIX_TOLERANCE = 0.25  # how far a sensor's share may move before a memory is written again
UNPROVEN = 0.15  # what a recent memory counts in the discriminant, which must not slip with it
_EMPTY = -1e4

Mix = dict[Sensor, float]


@dataclass(eq=False)
class Memory:
    """One frame in which the target was seen. Tensors keep their batch axis of one."""

    sources: dict[Sensor, Tensor]  # the coarse features of each sensor that could see
    shown: set[Sensor]  # those of them that showed the target
    logits: Tensor
    place: np.ndarray  # the `footprint` of its box
    pointer: Tensor
    score: float
    mix: Mix  # the mix that gave `coarse`, from which `tokens` was written
    coarse: Tensor
    tokens: Tensor


@dataclass(eq=False)
class MemoryBank:
    """Each sensor's first sight of the target, the latest trusted frames, and a few older ones.

    The latest alone would teach a mask that has begun to slip to go on slipping.
    """

    steps: Sam2Steps
    anchors: list[Memory] = field(default_factory=list)
    recent: deque[Memory] = field(default_factory=lambda: deque(maxlen=SLOTS - 1))
    lasting: deque[Memory] = field(default_factory=lambda: deque(maxlen=SLOTS - 1 - _RECENT))
    _spell: list[Memory] = field(default_factory=list)
    _index: tuple[Tensor, ...] | None = None

    def add(self, memory: Memory, anchor: bool) -> None:
        if anchor:
            self.anchors[1:] = self.anchors[1:][2 - len(Sensor) :]  # `forget` brings on more
            self.anchors.append(memory)
        else:
            self.recent.appendleft(memory)
            if len(self.recent) > _RECENT:
                self._spell.append(self.recent[_RECENT])
            if len(self._spell) == _SPELL:
                self.lasting.appendleft(max(self._spell, key=lambda kept: kept.score))
                self._spell.clear()
        self._index = None

    def is_anchored(self, sensor: Sensor) -> bool:
        return any(sensor in memory.shown for memory in self.anchors)

    def forget(self, sensor: Sensor) -> None:
        """That sensor was looking beside the target."""
        for memory in (*self.anchors, *self.recent, *self.lasting, *self._spell):
            memory.sources.pop(sensor, None)
            memory.shown.discard(sensor)

    def adapt(self, mix: Mix) -> bool:
        """Features of different sensors do not match, so memories follow the present mix.

        Returns whether any was written again.
        """
        slots, written = self._slots(), False
        # A frame in which the target was hidden from a sensor serves it only if it has no other.
        known = {sensor for memory in slots for sensor in memory.shown}
        for memory in slots:
            shares = {
                s: mix.get(s, 0.0) for s in memory.sources if s in memory.shown or s not in known
            }
            total = sum(shares.values())
            if total < 0.5:  # the sensors that count now did not see that frame
                continue
            shares = {sensor: share / total for sensor, share in shares.items()}
            if _distance(shares, memory.mix) > _MIX_TOLERANCE:
                parts = [share * memory.sources[sensor] for sensor, share in shares.items()]
                memory.coarse = torch.stack(parts).sum(0)
                (memory.tokens,) = self.steps.write(memory.coarse, memory.logits)
                memory.mix, self._index, written = shares, None, True
        return written

    def index(self) -> tuple[Tensor, ...]:
        """The tensors of an `Index`, and then the discriminant."""
        if self._index is None:
            slots = self._slots()
            anchors, recent = len(self.anchors), len(slots) - len(self.anchors)
            padding = SLOTS - len(slots)
            proven = [*self.anchors, *self.lasting]
            weights = [1.0 if memory in proven else UNPROVEN for memory in slots] + [0.0] * padding
            slots += slots[:1] * padding
            recency = [ANCHOR] * anchors + [*range(recent)] + [0] * padding
            ages = [15.0] * anchors + [1.0 + 2 * i for i in range(recent)] + [0.0] * padding
            bias = [0.0] * (anchors + recent) + [_EMPTY] * padding
            self._index = self.steps.index(
                torch.stack([memory.tokens for memory in slots], 1),
                torch.stack([memory.pointer for memory in slots], 1),
                *(torch.tensor([values]) for values in (recency, ages, bias)),
            ) + self.steps.discriminate(
                torch.stack([memory.coarse for memory in slots], 1),
                torch.from_numpy(np.stack([memory.place for memory in slots]))[None],
                torch.tensor([weights]),
            )
        return self._index

    def _slots(self) -> list[Memory]:
        recent = [memory for memory in self.recent if memory not in self.lasting]
        return [*self.anchors, *recent[: SLOTS - 1 - len(self.lasting)], *self.lasting][:SLOTS]


def _distance(first: Mix, second: Mix) -> float:
    return max(abs(first.get(s, 0.0) - second.get(s, 0.0)) for s in first.keys() | second.keys())
