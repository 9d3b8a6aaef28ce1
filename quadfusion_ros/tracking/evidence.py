"""The two logistic models behind every decision. `scripts/fit_evidence.py` fits their weights."""

import json
import math
from pathlib import Path

import numpy as np

from quadfusion_ros.boxes import Box
from quadfusion_ros.tracking.bases.interface import Candidate
from quadfusion_ros.tracking.descriptors import Descriptor

WEIGHTS_FILE = Path(__file__).with_name("evidence.json")
_STORED = json.loads(WEIGHTS_FILE.read_bytes())
# The fit leaves out half-hidden targets, whose evidence drops although the link is right.
_STORED["link"]["evidence_drop"] *= 0.7
LOOK_WEIGHTS, LINK_WEIGHTS = (np.array([*_STORED[name].values()]) for name in ("look", "link"))
MAX_EVIDENCE = 6.0
# What stands in where a sensor has no template yet, or two looks are from different sensors.
_NEUTRAL_IDENTITY, _NEUTRAL_DISTANCES = (0.6, 0.6, -2.3), (0.1, 0.1)


def look_cues(candidate: Candidate, identity: np.ndarray | None) -> np.ndarray:
    """What says whether a candidate is the target. `identity` is from `IdentityModel.compare`."""
    network = (candidate.score, min(candidate.affinity, 1))
    return np.array([1, *(_NEUTRAL_IDENTITY if identity is None else identity), *network])


def look_evidence(cues: np.ndarray, weights: np.ndarray = LOOK_WEIGHTS) -> float:
    """The log-likelihood ratio of the target against anything else, from one look."""
    return min(max(float(weights @ cues), -MAX_EVIDENCE), MAX_EVIDENCE)


def link_cues(
    miss: float,
    spread: float,
    expected: Box,
    box: Box,
    before: Descriptor,
    now: Descriptor,
    elapsed: float,
    gain: float,
) -> list[float]:
    """What says whether `box` continues a tracklet. `miss` is its distance from the `expected`
    box, and `spread` the distance that was to be expected. `gain` is its look's evidence less the
    tracklet's usual."""
    resized = abs(math.log(box[2] / expected[2])) + abs(math.log(box[3] / expected[3]))
    distances = before.distances(now) if before.sensor is now.sensor else _NEUTRAL_DISTANCES
    changes = (math.log(distance + 0.01) for distance in distances)
    return [
        1,
        math.log1p((miss / spread) ** 2),
        math.log(spread),
        resized,
        *changes,
        math.log(elapsed),
        min(gain, 0),
    ]
