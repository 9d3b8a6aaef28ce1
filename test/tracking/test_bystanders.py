import math

from quadfusion_ros.tracking.bystanders import Bystanders


def at(x):
    return (x, 50, 30, 30)


def watched(verdicts):
    """Someone who walks 5 px a frame, with the album's evidence in each."""
    bystanders = Bystanders()
    for frame, evidence in enumerate(verdicts):
        bystanders.see(at(5 * frame), frame, evidence)
    return bystanders


def test_a_bystander_stays_known_after_the_snapshot_has_stopped_matching():
    bystanders = watched([-math.inf] * 4 + [0.5] * 20)
    assert at(115) in bystanders
    assert at(0) not in bystanders


def test_a_brief_match_or_strong_looks_do_not_bar_the_target():
    assert at(25) not in watched([-math.inf] * 3 + [0.5] * 3)
    assert at(25) not in watched([-math.inf] * 5 + [3.0])


def test_one_who_has_gone_unseen_is_forgotten():
    bystanders = watched([-math.inf] * 4)
    bystanders.see(at(15), 20, 0.5)
    assert at(15) not in bystanders
