"""Losing a target, finding it again, and never taking a stranger for it."""

from dataclasses import replace

import numpy as np
import pytest
from support.stage import BLUE, ORANGE, RED, box_at, frame, is_on, picture

from quadfusion_ros import Frame, State


def play(tracker, moments):
    """The first target's track in each moment, which is a list of people."""
    return [tracker.update(frame(*people))[0] for people in moments]


def walk_out(tracker, *distractors):
    tracker.set_target(frame((RED, 40), *distractors), box=box_at(40))
    return play(tracker, [[(RED, 40 - 8 * step), *distractors] for step in range(1, 14)])


def test_a_target_that_leaves_is_lost_at_once_and_found_elsewhere(tracker):
    leaving = walk_out(tracker)
    assert is_on(leaving[3], box_at(8))
    assert all(t.state is State.LOST and t.box is None and not t.weights for t in leaving[8:])
    back = play(tracker, [[(RED, 330, 150)]] * 15)[-1]
    assert is_on(back, box_at(330, 150))
    assert (back.id, back.reacquisitions) == (1, 1)


def test_with_two_equal_candidates_it_stays_lost_even_when_one_goes(tracker):
    walk_out(tracker)
    both = [[(RED, 180, 30), (RED, 330, 150)]] * 12
    tracks = play(tracker, both + [[(RED, 330, 150)]] * 6)
    assert {track.state for track in tracks} == {State.LOST}


def test_a_look_alike_that_was_there_all_along_is_not_taken(tracker):
    walk_out(tracker, (RED, 300))
    assert {track.state for track in play(tracker, [[(RED, 300)]] * 10)} == {State.LOST}


@pytest.mark.parametrize("gain", [1, 0.85])
def test_what_stood_there_all_along_is_not_taken_though_it_was_never_looked_at(tracker, gain):
    tracker.set_target(frame((RED, 40), (RED, 300), stamp=100.0), box=box_at(40))
    later = (picture((RED, 300)) * gain).astype(np.uint8)
    # After a jump in time, no place is out of reach.
    tracks = [tracker.update(Frame(rgb=later.copy(), stamp=n / 25))[0] for n in range(10)]
    assert {track.state for track in tracks} == {State.LOST}


def test_someone_in_other_clothes_is_not_taken(tracker):
    walk_out(tracker)
    assert {track.state for track in play(tracker, [[(BLUE, 250)]] * 10)} == {State.LOST}


def test_the_search_ends_after_the_timeout(tracker):
    tracker.config = replace(tracker.config, reacquire_timeout=0.1)
    walk_out(tracker)
    last = play(tracker, [[(RED, 330, 150)]] * 8)[-1]
    assert last.state is State.LOST
    assert np.isnan(last.score)


def test_a_covered_lens_loses_the_target_until_it_is_uncovered(tracker):
    tracker.set_target(frame((RED, 100)), box=box_at(100))
    black = np.zeros((240, 400, 3), np.uint8)
    assert {tracker.update(Frame(rgb=black))[0].state for _ in range(10)} == {State.LOST}
    assert is_on(play(tracker, [[(RED, 150)]] * 6)[-1], box_at(150))


def test_after_a_jerk_of_the_camera_the_target_is_found_beside_its_twin(tracker):
    texture = np.random.default_rng(1).integers(-25, 25, (30, 50, 1)).repeat(8, 0).repeat(8, 1)
    world = (picture((RED, 130), (RED, 260)) + texture).clip(0, 255).astype(np.uint8)
    tracker.set_target(Frame(rgb=world[:, 90:].copy()), box=box_at(40))
    tracks = [tracker.update(Frame(rgb=world[:, :-90].copy()))[0] for _ in range(8)]
    assert all(track.box is None or is_on(track, box_at(130)) for track in tracks)
    assert is_on(tracks[-1], box_at(130))


def test_when_time_jumps_back_the_target_is_looked_for_again(tracker):
    tracker.set_target(frame((RED, 300), stamp=110.0), box=box_at(300))
    tracks = [tracker.update(frame((RED, 60), stamp=100 + n / 25))[0] for n in range(8)]
    assert tracks[0].state is State.LOST
    assert is_on(tracks[-1], box_at(60))


def crossing(step):
    """The target walks right, behind someone much like it who walks left."""
    return [(RED, 120 + 4 * step), (ORANGE, 240 - 4 * step, 93)]


def test_the_target_is_kept_when_a_similar_person_crosses(tracker):
    tracker.set_target(frame(*crossing(0)), box=box_at(120))
    tracks = play(tracker, map(crossing, range(1, 31)))
    assert is_on(tracks[-1], box_at(240))
    assert not any(is_on(tracks[step - 1], box_at(240 - 4 * step, 93)) for step in range(20, 31))


def test_two_crossing_targets_keep_their_ids(tracker):
    first = frame(*crossing(0))
    tracker.set_target(first, box=box_at(120))
    tracker.set_target(first, box=box_at(240, 93), add=True)
    for step in range(1, 31):
        behind, in_front = tracker.update(frame(*crossing(step)))
        assert not (behind.box and is_on(in_front, behind.box, 0.75))
    assert is_on(behind, box_at(240))
    assert is_on(in_front, box_at(120, 93))


def test_two_tracks_never_settle_on_one_object(tracker):
    first = frame((RED, 100))
    for _ in range(2):
        tracker.set_target(first, box=box_at(100), add=True)
    for _ in range(4):
        states = [track.state for track in tracker.update(frame((RED, 100)))]
        assert sorted(states) == [State.TRACKING, State.LOST]


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_a_box_on_a_uniform_picture_is_never_tracked(tracker, grey):
    plain = np.full((240, 400, 3), grey, np.uint8)
    tracker.set_target(Frame(rgb=plain), box=box_at(100))
    tracks = tracker.tracks + [tracker.update(Frame(rgb=plain))[0] for _ in range(3)]
    assert {track.state for track in tracks} == {State.LOST}
