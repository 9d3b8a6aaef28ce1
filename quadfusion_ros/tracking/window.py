"""Cut windows out of the sensors' views, aligning them on the way."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from weakref import WeakKeyDictionary

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from quadfusion_ros.boxes import Box, clipped, scaled
from quadfusion_ros.kernels import BOX, kernel
from quadfusion_ros.sensors.aligned_frame import View

_OUTSIDE = 128  # mid-grey, which for events is also "nothing happened"
_MAX_OVERSAMPLING = 3
_FLAT = 1  # grey levels
_shrunk: WeakKeyDictionary[View, dict[tuple, np.ndarray]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Window:
    """A part of the reference image, which the network sees as a square."""

    x: float
    y: float
    side: float  # the square root of its area
    stretch: float = 1.0  # its height, in sides

    @classmethod
    def around(cls, box: Box, side: float, stretch: float = 1.0) -> "Window":
        x, y = box[0] + box[2] / 2, box[1] + box[3] / 2
        return cls(x - side / stretch / 2, y - side * stretch / 2, side, stretch)

    @classmethod
    def of(cls, box: Box) -> "Window":
        """The box itself."""
        return cls(*box[:2], (box[2] * box[3]) ** 0.5, (box[3] / box[2]) ** 0.5)

    def scaled(self, factor: float, around: Box | None = None) -> "Window":
        return Window.around(around or self.box, factor * self.side, self.stretch)

    @property
    def box(self) -> Box:
        return self.x, self.y, self.side / self.stretch, self.side * self.stretch

    def to_fractions(self, box: Box) -> Box:
        """A box of the reference image, in units of this window."""
        x, y, width, height = self.box
        return (box[0] - x) / width, (box[1] - y) / height, box[2] / width, box[3] / height

    def from_fractions(self, box: Box) -> Box:
        x, y, width, height = self.box
        return box[0] * width + x, box[1] * height + y, box[2] * width, box[3] * height


def crop(view: View, windows: Sequence[Window], size: int, device: torch.device) -> Tensor:
    """Windows of one usable view, as uint8 (windows, size, size, 3) on `device`."""
    if device.type == "cpu":
        return torch.from_numpy(np.stack([crop_on_host(view, w, size) for w in windows]))
    return crop_on_device(view, windows, size, device)


@kernel(f"(f8[:, ::1], {BOX}, i8, f8)")
def _sampling(
    from_reference: np.ndarray, box: Box, size: int, spacing: float
) -> tuple[np.ndarray, int]:
    """How to sample `box` for an output of `size`, about every `spacing` pixels of the view.

    Returns the map from the samples to the view's pixels, and the samples along an output pixel.
    """
    x, y, width, height = box
    (a, b, c), (d, e, f), (g, h, i) = from_reference
    depth = g * (x - 0.5 + width / 2) + h * (y - 0.5 + height / 2) + i  # of the middle
    determinant = a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)
    shrinkage = math.sqrt(abs(determinant * width * height / depth**3)) / size
    samples = min(max(round(shrinkage / spacing), 1), _MAX_OVERSAMPLING)
    across, down = width / (size * samples), height / (size * samples)
    matrix = from_reference / depth
    for row in matrix:
        row[2] += row[0] * (x - 0.5 + across / 2) + row[1] * (y - 0.5 + down / 2)
        row[0] *= across
        row[1] *= down
    return matrix, samples


def crop_on_host(view: View, window: Window, size: int) -> np.ndarray:
    return _resampled(view, *_sampling(view.from_reference, window.box, size, 1), (size, size))


def shrunk(view: View, size: tuple[int, int], side: int) -> np.ndarray:
    """The whole reference image of `size`, with `side` pixels along its longer edge.

    Targets share it, so it must not be changed.
    """
    made = _shrunk.setdefault(view, {})
    if (size, side) not in made:
        width, height = (max(int(length * (side / max(size))), 1) for length in size)
        # Only correlations read it, and a bilinear sample touches two pixels.
        sampling = _sampling(view.from_reference, (0, 0, max(size), max(size)), side, 2)
        made[size, side] = _resampled(view, *sampling, (width, height))
    return made[size, side]


def _resampled(view: View, matrix: np.ndarray, samples: int, size: tuple[int, int]) -> np.ndarray:
    flags, fine = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (size[0] * samples, size[1] * samples)
    # The affine warp takes half the time.
    warp, rows = (cv2.warpPerspective, 3) if matrix[2, 0] or matrix[2, 1] else (cv2.warpAffine, 2)
    pixels = warp(view.image, matrix[:rows], fine, flags=flags, borderValue=(_OUTSIDE,) * 3)
    if samples > 1:
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def is_uniform(view: View, box: Box, size: tuple[int, int]) -> bool:
    """Whether a box and its surroundings are of one flat colour."""
    around = clipped(scaled(box, 2), size)
    middle = crop_on_host(view, Window.of(around), 32)[2:-2, 2:-2]
    return bool(np.ptp(middle, axis=(0, 1)).max() <= _FLAT)


def part_inside(box: Box, whole: Box, size: tuple[int, int]) -> float:
    """How much of a thing shaped like `whole` a box holds, if the image's edge has cut it."""
    shape = (box[2] / box[3]) / (whole[2] / whole[3])
    for axis, part in enumerate((shape, 1 / shape)):
        margin = 1 + 0.1 * box[axis + 2]
        if part < 1 and not margin < box[axis] < size[axis] - box[axis + 2] - margin:
            return part
    return 1.0


def crop_on_device(
    view: View, windows: Sequence[Window], size: int, device: torch.device
) -> Tensor:
    """Upload the view once, and sample all its windows in one call."""
    height, width = view.image.shape[:2]
    samplings = [_sampling(view.from_reference, window.box, size, 1) for window in windows]
    samples = max(count for _, count in samplings)
    side = size * samples
    matrices = [m @ [[n * size, 0, -0.5], [0, n * size, -0.5], [0, 0, 1]] for m, n in samplings]
    to_unit = [[2 / width, 0, 1 / width - 1], [0, 2 / height, 1 / height - 1], [0, 0, 1]]
    maps = torch.tensor(np.array(to_unit) @ np.stack(matrices), dtype=torch.float32)
    points = _pixel_centres(side, device) @ maps.to(device, non_blocking=True).transpose(1, 2)
    grid = (points[..., :2] / points[..., 2:]).reshape(1, -1, side, 2)
    # from_numpy warns of read-only arrays, such as a view of a message.
    image = torch.from_numpy(np.require(view.image, requirements=("C", "W")))
    image = image.to(device, non_blocking=True).reshape(1, height, width, -1).permute(0, 3, 1, 2)
    pixels = functional.grid_sample(image.float() - _OUTSIDE, grid, align_corners=False)
    pixels = (functional.avg_pool2d(pixels, samples) + (_OUTSIDE + 0.5)).to(torch.uint8)
    return pixels.reshape(-1, len(windows), size, size).permute(1, 2, 3, 0).expand(-1, -1, -1, 3)


@cache
def _pixel_centres(side: int, device: torch.device) -> Tensor:
    steps = (torch.arange(side, device=device) + 0.5) / side
    return functional.pad(torch.cartesian_prod(steps, steps).flip(1), (0, 1), value=1.0)
