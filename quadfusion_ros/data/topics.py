"""Tell which of a bag's or a robot's topics belongs to which sensor."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from quadfusion_ros.sensors.frame import DEPTH, Sensor
from quadfusion_ros.sensors.message_types import COMPRESSED_IMAGE, IMAGE_TYPES, RAW_TYPES, TYPES

NONE = "none"  # in place of a topic: leave this sensor out
_OUTPUTS = re.compile(r"debug|overlay|annotated|/masks?$|disparity|confidence|trigger")
_NAME_HINTS = (  # the first that fits decides
    (DEPTH, r"depth(?!.*/(rgb|colou?r)/)"),  # but not /depth_camera/rgb/image_raw
    (Sensor.THERMAL, r"thermal|therm_|boson|lepton|optris|lwir|infrared|(^|[/_])t?ir($|[/_])"),
    (Sensor.EVENTS, r"render|(event|dvs)s?_(im|frame)|/events(/|$)|accumul"),
    (Sensor.RGB, r"rgb|colou?r|visible|davis|dvs|event"),  # a DAVIS also takes ordinary frames
)
_RADIOMETRIC = ("mono16", "16UC1", "16SC1", "32FC1")


class Topic(NamedTuple):
    name: str
    type: str
    count: int | None = None  # type: ignore[assignment]
    encoding: str = ""  # of its first image, where known


def choose_topics(
    topics: Iterable[Topic],
    rgb: str | None = None,
    thermal: str | None = None,
    events: str | None = None,
    depth: str | None = None,
) -> dict[str, Topic]:
    """The topics that are named, and for each other sensor the only one that can be meant."""
    topics = [topic for topic in topics if topic.count != 0]
    named = {Sensor.RGB: rgb, Sensor.THERMAL: thermal, Sensor.EVENTS: events, DEPTH: depth}
    taken = {_absolute(name) for name in named.values() if name}
    chosen = {}
    for source, name in named.items():
        label = getattr(source, "value", source)
        options = [topic for topic in topics if topic.type in TYPES[source]]
        if name is None:
            free = [t for t in options if _absolute(t.name) not in taken and _guess(t) == source]
            found = _preferred(free, source)
            if len(found) > 1 and source != DEPTH:
                raise ValueError(
                    f"several topics could be {label}: {_list(found)}. "
                    f"Say which is which with --rgb, --thermal and --events ({NONE} leaves one out)"
                )
        elif name == NONE:
            continue
        elif not (found := [t for t in options if _absolute(t.name) == _absolute(name)][:1]):
            raise ValueError(f"{name} is no topic for {label}; there is: {_list(options)}")
        if len(found) == 1:
            chosen[source] = found[0]
    if not chosen.keys() - {DEPTH}:
        raise ValueError(f"found no image or event topic to use among: {_list(topics)}")
    return chosen


def camera_info_topic(name: str) -> str:
    """The camera_info beside an image or event topic."""
    return re.sub(r"[^/]*$", "camera_info", _base(name), count=1)


def _guess(topic: Topic) -> str | None:
    name = topic.name.lower()
    if _OUTPUTS.search(name):
        return None
    if topic.type in RAW_TYPES:
        return Sensor.EVENTS
    for source, hint in _NAME_HINTS:
        if re.search(hint, name):
            return source
    return Sensor.THERMAL if topic.encoding.startswith(_RADIOMETRIC) else Sensor.RGB


def _preferred(topics: list[Topic], source: str) -> list[Topic]:
    """Leave out second forms of one stream, and what is a poorer fit than another."""
    raw_images = {topic.name for topic in topics if topic.type != COMPRESSED_IMAGE}
    topics = [t for t in topics if t.type != COMPRESSED_IMAGE or _base(t.name) not in raw_images]
    if source == DEPTH:  # only one that is registered to the colour image will do
        return [t for t in topics if re.search(r"aligned|registered|depth/image$", _base(t.name))]
    if source == Sensor.EVENTS:
        return [topic for topic in topics if topic.type not in IMAGE_TYPES] or topics
    # A depth camera's near-infrared pair is not what anyone means by RGB.
    return [topic for topic in topics if not re.search(r"/infra\d", topic.name)] or topics


def _base(name: str) -> str:
    return re.sub(r"/compressed(Depth)?$", "", name)


def _absolute(name: str) -> str:
    return "/" + name.lstrip("/")


def _list(topics: Iterable[Topic]) -> str:
    return ", ".join(topic.name for topic in topics) or "none"
