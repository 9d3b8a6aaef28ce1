"""What a candidate looks like: its colours and the encoder's features, in horizontal stripes."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from quadfusion_ros.boxes import Box, as_box
from quadfusion_ros.kernels import BOX, kernel
from quadfusion_ros.sensors.aligned_frame import View
from quadfusion_ros.sensors.frame import Sensor
from quadfusion_ros.tracking.bases.interface import Candidate
from quadfusion_ros.tracking.track import Mask
from quadfusion_ros.tracking.window import Window, crop_on_host

_CELLS = 32  # along each side of a box
_COLOUR_STRIPES, _FEATURE_STRIPES = 6, 4
_BINS = (6, 5, 5)  # of lightness, a and b


@dataclass(frozen=True, eq=False)
class Descriptor:
    """Two unit vectors. Only those of one sensor can be compared."""

    sensor: Sensor
    colours: np.ndarray
    features: np.ndarray

    def distances(self, other: "Descriptor") -> tuple[float, float]:
        """Cosine distances of the colours and of the features."""
        return 1 - float(self.colours @ other.colours), 1 - float(self.features @ other.features)


def describe(view: View, candidate: Candidate) -> Descriptor:
    """`view` is that of the candidate's main sensor."""
    colours = colour_stripes(*masked_crop(view, candidate))
    features, mask = colours, candidate.mask
    if mask and candidate.tokens is not None:
        stripes = _feature_stripes(candidate.tokens, mask.logits, mask.region, candidate.box)
        features = _unit(stripes.ravel())
    return Descriptor(candidate.main_sensor, colours, features)


def masked_crop(view: View, candidate: Candidate) -> tuple[np.ndarray, np.ndarray]:
    """The box's pixels as a small square, and which of them are on the candidate."""
    window = Window.of(candidate.box)
    pixels = crop_on_host(view, window, _CELLS)
    if candidate.mask is None:
        return pixels, np.ones((_CELLS, _CELLS), bool)
    region = as_box(np.multiply(window.to_fractions(candidate.mask.region), _CELLS))
    return pixels, Mask(candidate.mask.logits, region).render((_CELLS, _CELLS))


def colour_stripes(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The roots of a joint Lab histogram for each stripe."""
    rows = _row_histograms(cv2.cvtColor(pixels, cv2.COLOR_RGB2LAB), mask, _BIN_PLACES)
    return _unit(_unit(np.sqrt(_COLOUR_BANDS @ rows.reshape(_CELLS, -1))).ravel())


@kernel("(u1[:, :, ::1], b1[:, ::1], f8[:, ::1])")
def _row_histograms(lab: np.ndarray, mask: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Shares each value between two bins, so that a little more light changes little."""
    rows = np.zeros((len(lab), *_BINS), np.float32)
    for y, x in np.ndindex(mask.shape):
        light, a, b = places[0, lab[y, x, 0]], places[1, lab[y, x, 1]], places[2, lab[y, x, 2]]
        for i in range(int(light), math.ceil(light) + 1):
            for j in range(int(a), math.ceil(a) + 1):
                for k in range(int(b), math.ceil(b) + 1):
                    share = (1 - abs(light - i)) * (1 - abs(a - j)) * (1 - abs(b - k))
                    rows[y, i, j, k] += (mask[y, x] + 0.01) * share
    return rows


@kernel("(f8, f8, i8)")
def _band(height: float, stripe: float, count: int) -> float:
    """A stripe's weight at a `height`, which runs from 0 at the top of a box to 1."""
    return math.exp(-2 * (height * count - stripe - 0.5) ** 2)


@kernel(f"(f4[:, ::1], f4[:, ::1], {BOX}, {BOX})")
def _feature_stripes(tokens: np.ndarray, logits: np.ndarray, region: Box, box: Box) -> np.ndarray:
    """The mean of the tokens under each stripe of the mask, which covers `region` as they do."""
    grid = round(math.sqrt(len(tokens)))
    cell, weights = len(logits) // grid, np.zeros((_FEATURE_STRIPES, grid, grid), np.float32)
    for stripe, y in np.ndindex(_FEATURE_STRIPES, len(logits)):
        height = (region[1] + (y + 0.5) / len(logits) * region[3] - box[1]) / box[3]
        band = _band(height, stripe, _FEATURE_STRIPES) / cell**2
        for x in range(len(logits)):
            if logits[y, x] > 0:
                weights[stripe, y // cell, x // cell] += band
    means = np.zeros((_FEATURE_STRIPES, tokens.shape[1]), np.float32)
    for stripe in range(_FEATURE_STRIPES):
        total = 0.0
        for token in range(len(tokens)):
            # Squared, so that tokens which lie partly on the background count little.
            share = np.float32(weights[stripe, token // grid, token % grid] ** 2 + 1e-9)
            total += float(share)
            for channel in range(tokens.shape[1]):
                means[stripe, channel] += share * tokens[token, channel]
        for channel in range(tokens.shape[1]):
            means[stripe, channel] /= total
    return means


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.sqrt((vectors * vectors).sum(-1, keepdims=True)) + 1e-9)


# Where each value lies among the bins. They are finer in the dark, as most coats are.
_BIN_PLACES = np.stack(
    [
        np.interp(np.sqrt(np.arange(256)), (2, 16), (0, _BINS[0] - 1)),
        *(np.interp(np.arange(256), (104, 152), (0, count - 1)) for count in _BINS[1:]),
    ]
)
_COLOUR_BANDS = np.array(
    [
        [_band((row + 0.5) / _CELLS, stripe, _COLOUR_STRIPES) for row in range(_CELLS)]
        for stripe in range(_COLOUR_STRIPES)
    ],
    np.float32,
)
