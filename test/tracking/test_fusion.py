"""The whole tracker, on sensors that do not all show the target, or not in the same place."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from quadfusion_ros import Tracker, TrackerConfig
from quadfusion_ros.boxes import as_box, centre, iou
from quadfusion_ros.data.datasets import read_dataset
from quadfusion_ros.data.demo_clip import demo_clip
from quadfusion_ros.data.simulation.faults import Fault, degrade
from quadfusion_ros.evaluation.protocol import one_pass
from quadfusion_ros.sensors.aligned_frame import FrameAligner
from quadfusion_ros.sensors.frame import Frame, Sensor
from quadfusion_ros.tracking.bases.interface import Query
from quadfusion_ros.tracking.window import Window

RGB, THERMAL = Sensor.RGB, Sensor.THERMAL


@pytest.fixture(scope="module")
def tracker():
    return Tracker(TrackerConfig(device="cpu"))


@pytest.fixture(scope="module")
def clip():
    clip = demo_clip(length=24, night=False)
    return replace(clip, frames=[replace(frame, events=None) for frame in clip.frames])


def overlaps(tracker, frames, boxes):
    return np.nan_to_num(iou(one_pass(tracker, frames, as_box(boxes[0])).boxes, boxes))


@pytest.mark.parametrize(
    ("hidden_from", "kind", "start"),
    [(RGB, "plume", 0), (RGB, "plume", 4), (RGB, "erased", 4), (THERMAL, "erased", 4)],
)
def test_the_sensor_that_shows_the_target_carries_it(tracker, clip, hidden_from, kind, start):
    frames = degrade(clip.frames[:10], [Fault(hidden_from, kind, start, boxes=clip.boxes)])
    assert overlaps(tracker, frames, clip.boxes[:10]).min() > 0.6
    assert tracker.tracks[0].weights[hidden_from] < 0.2


def test_a_sensor_takes_its_first_memory_late_and_then_carries_alone(tracker, clip):
    faults = [
        Fault(RGB, "plume", stop=3, boxes=clip.boxes),
        Fault(THERMAL, "erased", 12, boxes=clip.boxes),
    ]
    assert overlaps(tracker, degrade(clip.frames[:16], faults), clip.boxes[:16])[-2:].min() > 0.6
    assert tracker.tracks[0].weights[RGB] > 0.6


def test_boxes_stay_in_rgbs_pixels_when_a_misaligned_camera_is_left(tracker, clip):
    faults = [Fault(THERMAL, "misaligned", strength=20), Fault(RGB, "darkness", 4)]
    assert overlaps(tracker, degrade(clip.frames[:8], faults), clip.boxes[:8])[4:].min() > 0.75


def test_the_box_is_right_for_its_stamp_though_thermal_is_old(tracker, clip):
    lag = 6  # frames: 0.24 s
    late = [
        replace(now, thermal=then.thermal, ages={THERMAL: now.stamp - then.stamp})
        for now, then in zip(clip.frames, [clip.frames[0]] * lag + clip.frames, strict=False)
    ]
    trace = one_pass(tracker, degrade(late, [Fault(RGB, "darkness", 8)]), as_box(clip.boxes[0]))
    found, then, now = (
        centre(trace.boxes[-9:]),
        *(centre(clip.boxes[15 - k :][:9]) for k in (lag, 0)),
    )
    # The cup is on a bend, which a velocity cannot foresee.
    assert np.linalg.norm(found - now) < 0.5 * np.linalg.norm(then - now)


def test_an_unsure_middle_is_followed_by_each_sensors_whole_window(tracker, clip, monkeypatch):
    encode, counts = tracker.runtime.steps["encode"], []

    def counting(pixels):
        counts[-1][pixels.shape[1]] += len(pixels)
        return encode(pixels)

    def frames():
        for frame in degrade(clip.frames[:4], [Fault(RGB, "darkness", 3)]):
            counts.append(Counter())
            yield frame

    monkeypatch.setitem(tracker.runtime.steps, "encode", counting)
    one_pass(tracker, frames(), as_box(clip.boxes[0]))
    assert counts[2:] == [{192: 1}, {192: 1, 256: 2}]


def test_a_look_at_a_blank_place_does_not_count_against_a_sensor(tracker, clip):
    box, base = as_box(clip.boxes[0]), tracker.base
    rgb = np.pad(clip.frames[0].rgb, [(0, 0), (0, 600), (0, 0)])
    thermal = np.pad(clip.frames[0].thermal, [(0, 0), (0, 600)], "reflect")
    aligned = FrameAligner(tracker.config).build(Frame(rgb, thermal))
    histories = []
    for survey in ([], [Window(rgb.shape[1] - 200, 100, 150)]):
        appearance, _ = base.initialise(aligned, box, None)
        queries = [Query(appearance, window, None, centred=True) for window in survey]
        base.predict(replace(aligned), [Query(appearance, base.window(box), None, box), *queries])
        histories.append(appearance.sensors.history[RGB].tolist())
    assert histories[0] == histories[1]


def test_real_smoke(tracker, data_root):
    (sequence,) = (s for s in read_dataset(data_root / "hidden") if s.name == "smoke_walks_in")
    assert overlaps(tracker, sequence, sequence.boxes).min() > 0.5


@pytest.mark.parametrize("name", ["rgbt234_aftertree", "rgbt234_elecbike3"])
def test_the_very_frame_in_which_rgb_goes_black_is_held(tracker, data_root, name):
    (sequence,) = read_dataset(data_root / "dev" / name)
    frames = degrade(sequence.frames(range(8)), [Fault(RGB, "darkness", 7)])
    assert overlaps(tracker, frames, sequence.boxes[:8])[-1] > 0.5
    assert tracker.tracks[0].score > 0.5
