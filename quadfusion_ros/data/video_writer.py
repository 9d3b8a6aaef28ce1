"""Write RGB pictures as a video."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from quadfusion_ros.output import replacing

# Codecs that every OpenCV build can write; its wheels have no H.264 encoder.
CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".avi": "MJPG", ".mkv": "FFV1"}


@contextmanager
def video_writer(path: Path | str, fps: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Gives a function that appends an 8-bit RGB or grey picture. `.mkv` is lossless.

    The first picture sets the size, and others are fitted into it. The file appears when the
    block ends without an error.
    """
    path = Path(path)
    if path.suffix.lower() not in CODECS:
        raise ValueError(f"{path} must end in one of {', '.join(CODECS)}")
    codec = cv2.VideoWriter.fourcc(*CODECS[path.suffix.lower()])
    writer, size, count = cv2.VideoWriter(), (0, 0), 0

    def write(image: np.ndarray) -> None:
        nonlocal size, count
        if not writer.isOpened():
            height, width = image.shape[:2]
            size = (width + width % 2, height + height % 2)  # the encoders crop odd sizes
            if not writer.open(str(scratch), codec, round(fps, 2), size):
                raise OSError(f"cannot write the video {path}")
        order = cv2.COLOR_GRAY2BGR if image.ndim == 2 else cv2.COLOR_RGB2BGR
        writer.write(_fitted(cv2.cvtColor(image, order), *size))
        count += 1

    with replacing(path) as scratch:
        try:
            yield write
            if not count:
                raise ValueError(f"there are no frames to write to {path}")
        finally:
            writer.release()
        # OpenCV reports no failed write.
        if cv2.VideoCapture(str(scratch)).get(cv2.CAP_PROP_FRAME_COUNT) < count - 1:
            raise OSError(f"{path} could not be written in full; is the disk full?")


def _fitted(image: np.ndarray, width: int, height: int) -> np.ndarray:
    scale = min(width / image.shape[1], height / image.shape[0])
    if scale < 1:
        size = max(int(image.shape[1] * scale), 1), max(int(image.shape[0] * scale), 1)
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    below, beside = height - image.shape[0], width - image.shape[1]
    if below or beside:
        border = cv2.BORDER_REPLICATE if max(below, beside) == 1 else cv2.BORDER_CONSTANT
        image = cv2.copyMakeBorder(image, 0, below, 0, beside, border)
    return image
