"""Make the base that a config names, ready for its first frame."""

import numpy as np

from quadfusion_ros.config import TrackerConfig
from quadfusion_ros.model.execution.runtime import Runtime
from quadfusion_ros.sensors.frame import Sensor
from quadfusion_ros.sensors.scene import Scene, View
from quadfusion_ros.tracking.base import Base, Query
from quadfusion_ros.tracking.ostrack_base import OstrackBase
from quadfusion_ros.tracking.sam2_base import Sam2Base
from quadfusion_ros.tracking.window import Window


def make_base(config: TrackerConfig, runtime: Runtime) -> Base:
    return (OstrackBase if config.base == "ostrack" else Sam2Base)(config, runtime)


def warm_up(base: Base) -> None:
    """Compile, capture and check every step now, so that the first frames need not wait."""
    box = (20.0, 20.0, 24.0, 24.0)
    image = np.zeros((64, 64), np.uint8)
    image[20:44, 20:44] = 255
    for count in range(1, len(Sensor) + 1):
        scene = Scene((64, 64), 0.0, dict.fromkeys([*Sensor][:count], View(image, np.eye(3))))
        appearance, _ = base.enrol(scene, box, None)
        base.look(scene, [Query(appearance, Window.around(box, 64), None)])
