"""The `approximate` policy: `message_filters` pairs the cameras' images."""

from collections.abc import Callable
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from quadfusion_ros.errors import SetupError
from quadfusion_ros.ros.stamps import to_time
from quadfusion_ros.sensors.config import SyncConfig
from quadfusion_ros.sensors.frame import Sensor
from quadfusion_ros.sensors.message_types import SECOND, stamp_of
from quadfusion_ros.sensors.stream import JUMP

QUEUE_SIZE = 10
Pair = dict[Sensor, tuple[str, Any]]  # each camera's type name and message


def message_filters() -> Any:
    try:
        return import_module("message_filters")
    except ImportError as error:
        raise SetupError(
            "sync_policy approximate needs message_filters: install "
            "ros-$ROS_DISTRO-message-filters, or use sync_policy anchored"
        ) from error


class Pairing:
    """Passes on complete sets of images from every camera that has had a publisher."""

    def __init__(self, config: Callable[[], SyncConfig], deliver: Callable[[Pair], None]) -> None:
        self._config, self._deliver = config, deliver
        self._filters: dict[Sensor, Any] = {}
        self._newest: dict[Sensor, int] = {}

    def expect(self, camera: Sensor) -> None:
        if camera not in self._filters:
            self._restart([*self._filters, camera])

    def push(self, camera: Sensor, type_name: str, message: Any) -> None:
        offset = self._config().thermal_time_offset if camera == Sensor.THERMAL else 0.0
        stamp = stamp_of(message) + round(offset * SECOND)
        if stamp < self._newest.get(camera, 0) - JUMP:
            self._restart(list(self._filters))  # its full queues would discard all that follows
        self._newest[camera] = stamp
        header = SimpleNamespace(stamp=to_time(stamp))
        entry = SimpleNamespace(header=header, camera=camera, content=(type_name, message))
        self._filters[camera].signalMessage(entry)

    def _restart(self, cameras: list[Sensor]) -> None:
        library = message_filters()
        self._filters = {camera: library.SimpleFilter() for camera in cameras}
        self._newest = {}
        slop = self._config().sync_slop + 1e-6  # the library's bound is strict
        synchroniser = library.ApproximateTimeSynchronizer(
            list(self._filters.values()), QUEUE_SIZE, slop
        )
        synchroniser.registerCallback(
            lambda *entries: self._deliver({entry.camera: entry.content for entry in entries})
        )
