import pickle

import numpy as np
import pytest
from support.sequences import (
    moving_boxes,
    picture,
    write_images,
    write_rows,
    write_sequence,
    write_video,
)

from quadfusion_ros import Sensor
from quadfusion_ros.data.datasets import read_dataset, read_sequence
from quadfusion_ros.data.sequence import signed_events


def test_all_four_modalities_are_read(tmp_path):
    boxes = moving_boxes(12)
    boxes[3] = np.nan
    write_sequence(tmp_path, boxes, language="the square\n", attributes="po, LI\nTC\n")
    thermal = np.arange(96 * 128, dtype=np.uint16).reshape(96, 128) + 30000
    write_images(tmp_path / "thermal", [thermal + index for index in range(12)], "{}.png")
    events = np.random.default_rng(0).choice([-1, 0, 1], (12, 96, 128), p=[0.05, 0.9, 0.05])
    write_video(tmp_path / "event.mkv", (128 + 127 * events).astype(np.uint8))

    sequence = pickle.loads(pickle.dumps(read_sequence(tmp_path)))

    assert (sequence.sentence, sequence.attributes) == ("the square", {"PO", "LI", "TC"})
    np.testing.assert_array_equal(sequence.boxes, boxes)
    assert len(list(sequence)) == 12
    for index, frame in enumerate(sequence):
        np.testing.assert_array_equal(frame.rgb, picture(boxes[index]))
        np.testing.assert_array_equal(frame.thermal, thermal + index)
        np.testing.assert_array_equal(frame.events, events[index])
        assert frame.stamp == pytest.approx(index / 25)
    assert sequence.only([Sensor.THERMAL])[0].rgb is None


def test_a_lossy_video_adds_no_events(tmp_path):
    events = np.zeros((8, 96, 128), int)
    for index, frame in enumerate(events):
        frame[20:70, 30 + 3 * index], frame[25:60, 50 + 3 * index] = 1, -1
    write_video(tmp_path / "event.mp4", (128 + 127 * events).astype(np.uint8))
    np.testing.assert_array_equal([frame.events for frame in read_sequence(tmp_path)], events)


def test_a_codec_s_tint_does_not_make_grey_events_coloured():
    image = np.full((32, 32, 3), (127, 126, 125), np.uint8)
    image[1, :5] = [(0, 0, 0), (255, 255, 254), (64, 64, 63), (192, 191, 191), (170, 170, 170)]
    assert signed_events(image)[1, :6].tolist() == [-1, 1, 0, 0, 0, 0]


def test_random_access_gives_the_streamed_frames(tmp_path):
    write_video(tmp_path / "rgb.mp4", [picture((i, 30, 20, 20)) for i in range(90)], fps=30)
    sequence = read_sequence(tmp_path)
    streamed = [frame.rgb for frame in sequence]
    indices = [0, 5, 5, 77, 3, 89, 40]
    for index, frame in zip(indices, sequence.frames(indices), strict=True):
        np.testing.assert_array_equal(frame.rgb, streamed[index])
    assert sequence[-1].stamp == pytest.approx(89 / 30)
    assert not sequence.visible.any()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda f: write_rows(f / "groundtruth.txt", moving_boxes(2)),
            "groundtruth.txt has 2 boxes",
        ),
        (lambda f: (f / "thermal/0002.png").unlink(), "thermal has 2 frames, but .*rgb has 3"),
        (lambda f: (f / "rgb/0002.png").write_text("?"), "0002.png cannot be decoded"),
        (lambda f: (f / "event.mp4").write_text("?"), "event.mp4 cannot be opened"),
        (lambda f: (f / "rgb.mp4").touch(), "both rgb and rgb.mp4"),
        (lambda f: (f / "timestamps.txt").write_text("1\n2"), "timestamps.txt has 2 values"),
        (lambda f: (f / "timestamps.txt").write_text("1000\n1040\n1080"), "must be in seconds"),
        (lambda f: (f / "source.json").write_text('{"format_version": 2}'), "later release"),
    ],
)
def test_a_broken_sequence_names_the_file(tmp_path, spoil, message):
    spoil(write_sequence(tmp_path, moving_boxes(3), ("rgb", "thermal")))
    with pytest.raises(ValueError, match=message):
        list(read_sequence(tmp_path))


def test_sequences_are_found_in_groups_and_chosen_by_name(tmp_path):
    for name in ("thermal/car10", "thermal/car9", "dog[1]", ".trash/old"):
        write_sequence(tmp_path / name, moving_boxes(1))
    for litter in ("dog[1]/rgb/._0001.png", "thermal/.DS_Store", "thermal/README.md"):
        (tmp_path / litter).write_text("not a picture")
    assert [s.name for s in read_dataset(tmp_path)] == ["car9", "car10", "dog[1]"]
    assert [s.name for s in read_dataset(tmp_path, names=["car*"], skip=["car9"])] == ["car10"]
    assert [s.name for s in read_dataset(tmp_path, names=["dog[1]"])] == ["dog[1]"]
    with pytest.raises(ValueError, match="no sequence named cat"):
        read_dataset(tmp_path, names=["cat"])


def test_a_sequence_without_its_pictures_is_not_passed_over(tmp_path):
    for name in ("car", "dog"):
        write_sequence(tmp_path / name, moving_boxes(1))
    (tmp_path / "dog/rgb/0001.png").unlink()
    with pytest.raises(ValueError, match="dog/rgb holds no images"):
        read_dataset(tmp_path)


def test_the_real_sequences_open(data_root):
    sequences = {sequence.name: sequence for sequence in read_dataset(data_root / "dev")}
    assert len(sequences) == 28
    assert sum(bool(sequence.sentence) for sequence in sequences.values()) == 14
    assert (~sequences["antiuav_night_ir"].visible).sum() == 47 + 4  # nan, and all zeros
    events = sequences["fe240_dove_mul111_0"][30].events
    assert set(np.unique(events)) == {-1, 0, 1}
    assert (events == 0).mean() > 0.95
