"""The Python interface, with the real network."""

import gc
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from support.stage import BLUE, RED, SIZE, box_at, frame, is_on, picture

from quadfusion_ros import Frame, Sensor, State, Tracker, TrackerConfig
from quadfusion_ros.config import MAX_TARGETS
from quadfusion_ros.data.demo_clip import demo_clip
from quadfusion_ros.data.simulation.events import EventSimulator
from quadfusion_ros.tracking.redetection import Redetector


def walk(count, start=100, step=4):
    return [frame((RED, start + step * index), stamp=index / 25) for index in range(count)]


def test_importing_the_package_does_not_import_torch():
    code = "import sys, quadfusion_ros; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_box_is_followed_and_the_same_on_every_run(tracker):
    runs = []
    for _ in range(2):
        tracker.reset()
        first, *rest = walk(8)
        assert tracker.set_target(first, box=box_at(100)) == 1
        runs.append([tracker.update(later)[0] for later in rest])
    last = runs[0][-1]
    assert is_on(last, box_at(128), 0.7)
    assert (last.last_seen, last.reacquisitions, last.weights) == (7 / 25, 0, {Sensor.RGB: 1.0})
    assert last.mask.render(SIZE)[115, 140]
    assert runs[0] == runs[1]


@pytest.mark.parametrize("learns", [True, False])
def test_deferring_keeps_memories_out_of_the_call_and_changes_no_track(
    tracker, learns, monkeypatch
):
    first, *rest = walk(8)
    tracker.set_target(first, box=box_at(100))
    plain = [tracker.update(later) for later in rest]
    tracker.reset()
    tracker.set_target(first, box=box_at(100))
    monkeypatch.setitem(
        tracker.runtime.steps, "write", write := mock.Mock(wraps=tracker.runtime.steps["write"])
    )
    for later, expected in zip(rest, plain, strict=True):
        written = write.call_count
        assert tracker.update(later, defer=True) == expected
        if learns:
            assert write.call_count == written
            tracker.learn()
    assert write.call_count >= 2


@pytest.mark.parametrize(
    "sensors", [("thermal",), ("rgb", "thermal"), ("rgb", "thermal", "events")]
)
def test_any_subset_of_sensors_tracks(tracker, sensors):
    clip = demo_clip(60, (320, 240), night=False)
    frames = [Frame(**{name: getattr(f, name) for name in sensors}) for f in clip.frames[:6]]
    tracker.set_target(frames[0], box=clip.boxes[0])
    track = [tracker.update(later) for later in frames[1:]][-1][0]
    assert is_on(track, clip.boxes[5])
    assert sum(track.weights.values()) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("pan", [0, 5], ids=["nothing fires", "everything fires"])
def test_the_track_holds_when_events_say_nothing_of_the_target(tracker, pan):
    images = [np.roll(picture((RED, 100)), pan * step, 1) for step in range(9)]
    camera = EventSimulator(images[0], np.random.default_rng(0))
    first, *rest = (Frame(rgb=image, events=camera.observe(image)) for image in images)
    tracker.set_target(first, box=box_at(100))
    for step, later in enumerate(rest, 1):
        assert is_on(tracker.update(later)[0], box_at(100 + pan * step), 0.7)


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({}, "empty"),
        ({"description": " \t"}, "empty"),
        ({"description": "?!"}, "no words"),
        ({"description": "a" * 501}, "limit is 500"),
        ({"box": (500, 10, 20, 20)}, "outside the 400×240 image"),
        ({"box": (10, 10, 0, 20)}, "at least 2 px"),
        ({"box": (10, 10, float("nan"), 20)}, "finite"),
        ({"box": (10, 10, 20)}, "four"),
    ],
)
def test_a_bad_request_names_its_cause_and_changes_nothing(tracker, request_, cause):
    first = frame((RED, 100))
    tracker.set_target(first, box=box_at(100))
    before = tracker.tracks
    with pytest.raises(ValueError, match=cause):
        tracker.set_target(first, **request_)
    assert tracker.tracks == before


def test_a_box_over_the_edge_is_cut_to_the_image(tracker):
    tracker.set_target(frame((RED, -5, 200)), box=(-5, 200, 24, 60))
    assert tracker.tracks[0].box == (0, 200, 19, 40)


def test_ids_are_never_reused_and_targets_are_limited(tracker):
    first = frame((RED, 100))
    ids = [tracker.set_target(first, box=box_at(40 * n), add=True) for n in range(MAX_TARGETS)]
    assert ids == [*range(1, MAX_TARGETS + 1)]
    with pytest.raises(ValueError, match="limit"):
        tracker.set_target(first, box=box_at(100), add=True)
    tracker.clear_target(3)
    with pytest.raises(ValueError, match="no target with id 3"):
        tracker.clear_target(3)
    assert tracker.set_target(first, box=box_at(100)) == MAX_TARGETS + 1
    assert [track.id for track in tracker.tracks] == [MAX_TARGETS + 1]


def test_a_box_on_an_old_frame_is_carried_to_the_present(tracker):
    frames = walk(32, step=6)
    for passed in frames[:-1]:
        tracker.update(passed)
    tracker.set_target(frames[0], box=box_at(100), since=frames[1:-1])
    assert tracker.tracks[0].state is State.SEARCHING
    (track,) = tracker.update(frames[-1])
    assert is_on(track, box_at(100 + 6 * 31))
    assert track.reacquisitions == 0


def test_boxes_follow_a_change_of_image_size(tracker):
    tracker.set_target(frame((RED, 250)), box=box_at(250))
    doubled = Frame(rgb=picture((RED, 250)).repeat(2, 0).repeat(2, 1))
    assert is_on(tracker.update(doubled)[0], np.multiply(box_at(250), 2))


@contextmanager
def encoder_batches(tracker):
    encode, batches = tracker.runtime.steps["encode"], []
    tracker.runtime.steps["encode"] = lambda pixels: batches.append(len(pixels)) or encode(pixels)
    try:
        with mock.patch.object(Redetector, "survey", return_value=[]):  # its windows come and go
            yield batches
    finally:
        tracker.runtime.steps["encode"] = encode


def test_a_slow_cameras_picture_is_encoded_once_for_each_size_of_window():
    tracker = Tracker(TrackerConfig(preset="fast", weights="untrained"))  # so that none rests
    thermal = picture((RED, 100))[..., 0]
    frames = [replace(still, thermal=thermal) for still in walk(4, step=1)]
    tracker.set_target(frames[0], box=box_at(100))
    with encoder_batches(tracker) as batches:
        track = [tracker.update(later) for later in frames[1:]][-1][0]
    assert batches == [1, 2, 1]  # the first frame has encoded thermal's whole window
    assert track.weights[Sensor.THERMAL] > 0.2
    assert is_on(track, box_at(103))


def test_a_sensor_that_weighs_nothing_rests_but_takes_over_at_once(tracker):
    clip = demo_clip(60, (320, 240), night=False)
    frames = [Frame(rgb=f.rgb, thermal=f.thermal) for f in clip.frames[:12]]
    frames[-1] = replace(frames[-1], rgb=np.zeros_like(frames[-1].rgb))
    tracker.set_target(frames[0], box=clip.boxes[0])
    with encoder_batches(tracker) as batches:
        *lit, dark = [tracker.update(later)[0] for later in frames[1:]]
    assert batches[:9] == [2, 1, 1] * 3
    assert lit[8].weights == {Sensor.RGB: 1.0, Sensor.THERMAL: 0.0}
    assert is_on(dark, clip.boxes[11])
    assert dark.weights[Sensor.THERMAL] == pytest.approx(1)


def test_a_sensor_that_shows_noise_changes_no_box(tracker):
    rng, runs = np.random.default_rng(0), []
    moments = [frame((RED, 100 + 4 * n)) if n != 5 else frame() for n in range(14)]
    noisy = [replace(f, thermal=rng.integers(0, 256, SIZE[::-1], np.uint8)) for f in moments]
    for first, *rest in (moments, noisy):
        tracker.reset()
        tracker.set_target(first, box=box_at(100))
        runs.append([tracker.update(later)[0].box for later in rest])
    assert runs[0] == runs[1]
    assert runs[0][-1]


def test_memory_is_flat_while_tracking_losing_and_finding(tracker):
    def laps(count):
        for index in range(12 * count):
            tracker.update(frame((RED, 100)) if index % 12 < 10 else frame())
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracker.set_target(frame((RED, 100)), box=box_at(100))
    tracemalloc.start()
    try:
        warm, later = laps(5), laps(4)
    finally:
        tracemalloc.stop()
    assert later - warm < 1e6  # keeping the frames would take 14 MB


def test_a_sentence_is_grounded_without_stalling_other_tracks():
    clip = demo_clip(200, night=False)
    release = threading.Event()
    with ThreadPoolExecutor(1) as executor:
        tracker = Tracker(TrackerConfig(preset="fast"), executor)
        executor.submit(release.wait, 120)  # a busy grounder
        tracker.set_target(clip.frames[0], box=(20, 200, 60, 60))
        tracker.set_target(clip.frames[0], clip.description, add=True)
        for later in clip.frames[1:20:3]:
            held, sought = tracker.update(later)
            assert (held.state, sought.state) == (State.TRACKING, State.SEARCHING)
        release.set()
        executor.submit(int).result()
        for later in clip.frames[20:28]:
            _, sought = tracker.update(later)
    assert is_on(sought, clip.boxes[27])


def test_a_target_that_is_not_in_view_is_picked_up_when_it_appears(tracker):
    clip = demo_clip(200, night=False)
    empty = np.ascontiguousarray(picture((BLUE, 100)).repeat(2, 0).repeat(2, 1)[:360, :480])
    tracker.set_target(Frame(rgb=empty, stamp=0.0), clip.description)
    assert tracker.tracks[0].state is State.SEARCHING
    later = [Frame(rgb=f.rgb, stamp=1 + f.stamp) for f in clip.frames[:10]]
    tracks = [tracker.update(moment)[0] for moment in later]
    assert tracks[0].state is State.SEARCHING  # one frame among many may mislead
    assert is_on(tracks[-1], clip.boxes[9])
