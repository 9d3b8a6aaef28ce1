"""Turn the decoder's masks into candidates, with a second opinion where they look wrong."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from torch import Tensor

from quadfusion_ros.boxes import Box, clipped, middle, moved_to, overlap
from quadfusion_ros.model.sam2.decoder import BOX_MASKS, MASKS, Masks
from quadfusion_ros.tracking.bases.interface import Candidate
from quadfusion_ros.tracking.bases.sam2.components import components
from quadfusion_ros.tracking.bases.sam2.decoder_output import DecoderOutput, read_back
from quadfusion_ros.tracking.bases.sam2.masks import Margins, mask_of
from quadfusion_ros.tracking.motion import is_swollen
from quadfusion_ros.tracking.track import Mask

_FAMILIAR = 0.45  # the affinity that the target nearly always has, and little else
_ABSENCE = 0.25  # how much more the peak needs, when the network finds no target in the window
_ON_COURSE = 0.25  # IoU; alone, the filter would jump to a look-alike that has just come
_FEEBLE = 0.3  # score
_EMPTY = 0.02  # the presence under which a search window's masks are not worth reading
_OUTDONE = 0.2  # by how much the peak's affinity must beat a mask's, to cast doubt on it
_PEAK_SCORE = 0.7  # for each unit of affinity
_NEIGHBOURS, _NEIGHBOUR_SCORE = 2, 0.6  # in one window, and for each unit of a mask's quality
_PEAK_PULL = 0.25  # a mask's extent swings with limbs and neighbours, and the peak does not


class Sam2Observation(NamedTuple):
    output: DecoderOutput
    pointer: Tensor  # the decoder's summary of this candidate's mask


Sam2Candidate = Candidate[Sam2Observation]


@dataclass(frozen=True)
class CandidateExtractor:
    output: DecoderOutput
    margins: Margins
    image_size: tuple[int, int]
    prompt: Callable[[Box], Masks]  # prompts the output's window with a box

    def candidates(self, expected: Box | None) -> list[Sam2Candidate]:
        """`expected` is where a track would continue, if this window is on one."""
        output, window = self.output, self.output.window
        if expected is None and output.presence < _EMPTY:
            return []
        found = [
            candidate
            for k in range(1, MASKS)
            for candidate in self._of(output.logits[k], output.qualities[k], output.pointers[:, k])
        ]
        if expected is None:
            return found
        fractions = output.response.peak(window.to_fractions(expected))
        peak = window.from_fractions(fractions)
        affinity = output.response.at(fractions) * output.response.kinship(fractions)
        best = max(found, key=lambda candidate: candidate.merit(expected), default=None)
        doubtful = best is None or best.score < _FEEBLE or best.affinity < affinity - _OUTDONE
        swollen = best and is_swollen(best.box, expected) and 0 < overlap(best.box, expected) < 0.75
        needed = _FAMILIAR + _ABSENCE * (1 - output.presence)
        if doubtful and affinity > needed and overlap(peak, expected) > _ON_COURSE:
            found += self._at_peak(peak, affinity)
        elif best and swollen and output.presence > 0.3:
            found += self._trimmed(best, expected)
        return [_drawn_to(peak, candidate, self.image_size) for candidate in found]

    def neighbours(self, found: list[Sam2Candidate], expected: Box) -> Iterator[Sam2Candidate]:
        """Look-alikes beside the target. The memories pass them over until one touches it, and by
        then it is too late to learn them."""
        output, window = self.output, self.output.window
        if not any(c.score >= _FEEBLE for c in found):
            return
        known = [window.to_fractions(box) for box in (expected, *(c.box for c in found))]
        for place in islice(output.response.look_alikes(known[0], known), _NEIGHBOURS):
            masks = self.prompt(window.from_fractions(place))
            logits, qualities = read_back(masks.logits[0], masks.qualities[0])
            mask, choice = mask_of(place, logits[BOX_MASKS], qualities[BOX_MASKS])
            known.append(fractions := self.margins.box(mask))
            yield from self._inside(
                window.from_fractions(fractions),
                _NEIGHBOUR_SCORE * float(qualities[BOX_MASKS[choice]]),
                mask,
                masks.pointers[:, BOX_MASKS[choice]],
                output.response.at(fractions),
            )

    def _of(self, logits: np.ndarray, quality: float, pointer: Tensor) -> Iterator[Sam2Candidate]:
        output = self.output
        for part, share in components(logits):
            fractions = self.margins.box(part)
            affinity = output.response.at(fractions)
            familiarity = min(max(affinity / _FAMILIAR, 0.5), 1)
            score = output.presence * quality * share**0.25 * familiarity
            box = output.window.from_fractions(fractions)
            yield from self._inside(box, float(score), part, pointer, affinity)

    def _at_peak(self, peak: Box, affinity: float) -> Iterator[Sam2Candidate]:
        """The target may have changed too fast for its memories, or the mask may have slipped."""
        masks = self.prompt(peak)
        logits, qualities = read_back(masks.logits[0], masks.qualities[0])
        mask, choice = mask_of(
            self.output.window.to_fractions(peak), logits[BOX_MASKS], qualities[BOX_MASKS]
        )
        score = _PEAK_SCORE * min(affinity, 1)
        return self._inside(peak, score, mask, masks.pointers[:, BOX_MASKS[choice]], affinity)

    def _trimmed(self, swollen: Sam2Candidate, expected: Box) -> Iterator[Sam2Candidate]:
        """The mask may have taken in a neighbour. A box prompt outlines a single object."""
        assert swollen.mask and swollen.observation
        masks = self.prompt(expected)
        logits, quality = read_back(masks.logits[0, 0], masks.qualities[0, 0])
        ceiling = swollen.score / self.output.presence
        both = np.minimum(logits, swollen.mask.logits)
        return self._of(both, min(float(quality), ceiling), swollen.observation.pointer)

    def _inside(
        self, box: Box, score: float, logits: np.ndarray, pointer: Tensor, affinity: float
    ) -> Iterator[Sam2Candidate]:
        """A candidate of the part of `box` that is in the image, if there is any."""
        output, box = self.output, clipped(box, self.image_size)
        if min(box[2:]) >= 1:
            mask, observation = Mask(logits, output.window.box), Sam2Observation(output, pointer)
            tokens = output.response.features
            yield Candidate(box, score, output.mix, mask, observation, affinity, tokens)


def _drawn_to(peak: Box, candidate: Candidate, image_size: tuple[int, int]) -> Candidate:
    if overlap(peak, candidate.box) < 0.2:
        return candidate
    box = candidate.box
    x, y = (
        min(max(own + _PEAK_PULL * (wanted - own), side / 2), limit - side / 2)
        for own, wanted, side, limit in zip(
            middle(box), middle(peak), box[2:], image_size, strict=True
        )
    )
    return replace(candidate, box=moved_to(box, x, y))
