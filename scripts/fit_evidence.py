"""Fit the weights in quadfusion_ros/tracking/evidence.json.

    python scripts/fit_evidence.py SEQUENCES CROWD --occluders 412,20,36,370

The real tracker is guided by the true boxes for a while, and then searches without ever accepting.
What it saw is kept in --cache. Each figure comes from a fit that left that target out.
"""

import argparse
import json
import math
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from quadfusion_ros import Tracker, TrackerConfig
from quadfusion_ros.benchmarks.identity.report import OFF_TARGET
from quadfusion_ros.benchmarks.identity.trials import IdentityTrial, crowd_trials
from quadfusion_ros.boxes import are_apart, as_box, iou
from quadfusion_ros.data.datasets import read_dataset
from quadfusion_ros.evaluation.metrics import roc_auc
from quadfusion_ros.options import box
from quadfusion_ros.sensors.aligned_frame import AlignedFrame, FrameAligner
from quadfusion_ros.tables import print_table
from quadfusion_ros.tracking.association import Measurement, Tracklet
from quadfusion_ros.tracking.bases.interface import Candidate
from quadfusion_ros.tracking.evidence import WEIGHTS_FILE, look_cues, look_evidence
from quadfusion_ros.tracking.motion import Motion
from quadfusion_ros.tracking.multi_target import follow
from quadfusion_ros.tracking.single_target import SETTINGS, SingleTargetTracker

ON_TARGET = 0.4  # IoU
MISS_RATE = 0.3  # how often a second the target is taken to be hidden among its neighbours
# In frames: the guided part's length and step, and the gap before a search of SEARCH frames.
CUTS, SEARCH = ((12, 1, 15), (24, 1, 40), (30, 2, 75)), 9
DECAY = 2e-4


@dataclass
class Sample:
    stamp: float
    measurement: Measurement
    cues: np.ndarray
    is_target: bool | None  # None where the label cannot tell
    searching: bool


@dataclass
class Choices:
    """Rows of cues that compete, with the option that none is right, as in a conditional logit."""

    cues: list[np.ndarray] = field(default_factory=list)
    right: list[int] = field(default_factory=list)  # a row, or -1 for none
    weights: list[float] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)

    def add(self, cues: np.ndarray, right: int, weight: float, group: str) -> None:
        self.cues.append(cues)
        self.right.append(right)
        self.weights.append(weight)
        self.groups.append(group)


class GuidedTracker(SingleTargetTracker):
    truth: np.ndarray
    judged, searching = True, False
    samples: list[Sample]

    def search_only(self) -> None:
        self.searching, self._test.leader = True, None
        self._test.settings = replace(SETTINGS, accept=math.inf)

    def _weigh(self, aligned: AlignedFrame, candidate: Candidate) -> Measurement:
        new, truth = super()._weigh(aligned, candidate), np.nan_to_num(self.truth, nan=-1)
        overlap, label = iou(new.box, truth), None
        if overlap > ON_TARGET:
            label = True
        elif self.judged and overlap < OFF_TARGET and are_apart(new.box, as_box(truth)):
            label = False
        cues = look_cues(candidate, self._identity.compare(new.descriptor))
        self.samples.append(Sample(aligned.stamp, new, cues, label, self.searching))
        if self.searching:  # so that all that is at all like the target gets a closer look
            return replace(new, evidence=new.evidence + 2)
        return replace(new, evidence={True: 20, None: 0, False: min(new.evidence, -2)}[label])


def record(tracker: Tracker, trial: IdentityTrial, guided: int) -> list[Sample]:
    frames = map(FrameAligner(tracker.config).build, trial.frames())
    with tracker.runtime.running():
        single = GuidedTracker(tracker.base, next(frames), as_box(trial.truth[0]), None, False)
        single.samples = []
        for index, aligned in enumerate(frames, 1):
            if index == guided:
                single.search_only()
                single.lose()
            single.truth, single.judged = trial.truth[index], trial.judged[index]
            trusted = follow(tracker.base, {single: None}, aligned, tracker.config.min_score)
            tracker.base.update_memory(trusted)
    return single.samples


def guided_trials(arguments: argparse.Namespace) -> Iterator[tuple[IdentityTrial, int]]:
    """Each with the number of its guided frames."""
    for trial in crowd_trials(arguments.crowd, arguments.occluders):
        yield trial, int(np.isnan(trial.truth[:, 0]).argmax())
    rng = np.random.default_rng(0)
    for whole in read_dataset(arguments.sequences):
        sequence = whole.only(whole.sensors[:1])
        for length, step, gap in CUTS:
            cut = np.r_[0 : length * step : step, np.arange(SEARCH) + length * step + gap]
            starts = np.flatnonzero(sequence.visible[: max(len(sequence) - cut[-1], 0)])
            if len(starts):
                cut += rng.choice(starts)
                name, frames = f"{whole.name} from {cut[0]}", partial(sequence.frames, cut)
                truth, judged = sequence.boxes[cut], np.ones(len(cut), bool)
                yield IdentityTrial(name, whole.name, frames, truth, judged, whole.fps), length


def look_choices(recorded: list[tuple[str, list[Sample]]]) -> Choices:
    """Both classes weigh the same, which makes the log odds a likelihood ratio."""
    choices = Choices()
    for label in (True, False):
        first = len(choices.weights)
        for group, samples in recorded:
            judged = (s for s in samples if s.searching and s.is_target is label)
            whole = [s for s in judged if s.measurement.inside >= SETTINGS.whole]
            for sample in whole:  # the looks of one trial repeat each other
                choices.add(sample.cues[None], int(label) - 1, len(whole) ** -0.5, group)
        choices.weights[first:] = np.divide(choices.weights[first:], sum(choices.weights[first:]))
    return choices


def link_choices(recorded: list[tuple[str, list[Sample]]], look: np.ndarray) -> Choices:
    """Which object continues the target's tracklet, in the next frame and after gaps."""
    choices, still = Choices(), np.zeros(2)
    for group, samples in recorded:
        for sample in samples:
            sample.measurement = replace(
                sample.measurement, evidence=look_evidence(sample.cues, look)
            )
        stamps = sorted({sample.stamp for sample in samples if not sample.searching})
        frames = [[s for s in samples if s.stamp == stamp] for stamp in stamps]
        tracklet = None
        for index, (stamp, frame) in enumerate(zip(stamps, frames, strict=True)):
            seen = next((s.measurement for s in frame if s.is_target), None)
            if seen is None:
                continue
            if tracklet is None:
                tracklet = Tracklet(seen, Motion(seen.box, stamp), still, likeness=seen.evidence)
            tracklet.last = seen
            tracklet.weigh_look(stamp - tracklet.seen, 1, SETTINGS)
            tracklet.motion.observe(seen.box, stamp, seen.score)
            for gap in (gap for gap in (1, 2, 4, 8, 14) if index + gap < len(frames)):
                later = frames[index + gap]
                if any(sample.is_target is None for sample in later):
                    continue
                objects = [sample.measurement for sample in later]
                cues = np.array(tracklet.link_cues(objects, stamps[index + gap], still))
                hits = np.array([sample.is_target for sample in later])
                choices.add(cues, hits.argmax() if hits.any() else -1, 1 / gap, group)
                if hits.any() and not hits.all():
                    choices.add(
                        cues[~hits], -1, MISS_RATE * (stamps[index + gap] - stamp) / gap, group
                    )
    return choices


def fit(choices: Choices, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights that fit the `chosen` choices, and the log odds of every choice's rows."""
    rows = [torch.tensor(cues) for cues in choices.cues]
    cues = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
    real, share = cues[..., 0] == 1, torch.tensor(choices.weights) * torch.tensor(chosen)
    right, spread = torch.tensor(choices.right) + 1, cues[real].std(0)
    weights = torch.zeros(cues.shape[2], dtype=cues.dtype, requires_grad=True)
    optimiser = torch.optim.LBFGS([weights], max_iter=100, line_search_fn="strong_wolfe")

    def logits() -> torch.Tensor:
        return (cues @ weights).masked_fill(~real, -math.inf)

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        options = torch.nn.functional.pad(logits(), (1, 0))
        errors = torch.nn.functional.cross_entropy(options, right, reduction="none")
        total = errors @ share.double() / share.sum() + DECAY * (weights * spread).square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    return weights.detach().numpy(), logits().detach().numpy()


def cross_validated(choices: Choices) -> float:
    """The ROC AUC of right rows against wrong ones, with each target left out in turn."""
    groups, right, wrong = np.array(choices.groups), [], []
    for group in set(choices.groups):
        _, logits = fit(choices, groups != group)
        for index in np.flatnonzero(groups == group):
            for row in range(len(choices.cues[index])):
                (right if row == choices.right[index] else wrong).append(logits[index, row])
    return roc_auc(np.array(right), np.array(wrong))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequences", type=Path)
    parser.add_argument("crowd", type=Path)
    parser.add_argument("--occluders", type=box, nargs="+", default=())
    parser.add_argument("--cache", type=Path, default=Path("runs/evidence"))
    parser.add_argument("--threads", type=int, default=0)
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    tracker, recorded = Tracker(TrackerConfig(preset="fast", threads=arguments.threads)), []
    for trial, guided in tqdm([*guided_trials(arguments)], unit="trial", disable=None):
        if not (file := arguments.cache / f"{trial.name}.pickle").exists():
            file.write_bytes(pickle.dumps(record(tracker, trial, guided)))
        recorded.append((trial.group, pickle.loads(file.read_bytes())))

    stored, rows = json.loads(WEIGHTS_FILE.read_bytes()), []
    for name in ("look", "link"):
        look = np.array([*stored["look"].values()])
        choices = look_choices(recorded) if name == "look" else link_choices(recorded, look)
        weights, _ = fit(choices, np.ones(len(choices.groups), bool))
        stored[name] = dict(zip(stored[name], weights.round(2).tolist(), strict=True))
        rows.append((name, len(choices.groups), f"{cross_validated(choices):.3f}"))
    WEIGHTS_FILE.write_text(json.dumps(stored, indent=2) + "\n")
    print_table(("Model", "Samples", "ROC AUC, each target left out"), rows)


if __name__ == "__main__":
    main()
