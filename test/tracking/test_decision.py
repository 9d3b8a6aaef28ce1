"""The sequential test on made-up measurements, with no network and no pixels."""

import numpy as np
import pytest

from quadfusion_ros import Sensor
from quadfusion_ros.tracking.association import Measurement
from quadfusion_ros.tracking.decision import MAX_TRACKLETS, SequentialTest
from quadfusion_ros.tracking.descriptors import Descriptor
from quadfusion_ros.tracking.identity import IdentityModel
from quadfusion_ros.tracking.settings import DecisionSettings

SETTINGS = DecisionSettings()
RATES = pytest.mark.parametrize("rate", [7, 30])


def looks(who, noise=0.0, seed=0):
    """People share most of their looks, as they do in real descriptors."""
    own, varying = (np.random.default_rng(s).normal(size=64) for s in ([who], [who, seed, 1]))
    vector = 1 + 0.4 * own + noise * varying
    return Descriptor(Sensor.RGB, *[(vector / np.linalg.norm(vector)).astype("f4")] * 2)


def thing(x, evidence, who=0, inside=1.0):
    return Measurement((x, 100, 30, 80), 0.9, looks(who), evidence, inside)


class Scenario:
    def __init__(self, rate):
        self.rate, self.now = rate, 0.0
        self.test = SequentialTest(thing(100, 6), 0.0, (1000, 500), SETTINGS)

    def play(self, seconds, *things):
        """The x of what is followed in each frame. A thing may be a function of the time."""
        followed = []
        for step in range(1, round(seconds * self.rate) + 1):
            self.now += 1 / self.rate
            present = [each(step / self.rate) if callable(each) else each for each in things]
            target = self.test.update(present, self.now)
            followed.append(target and target.last.box[0])
        return followed


@RATES
def test_an_unbroken_track_holds_while_its_looks_drift(rate):
    assert None not in Scenario(rate).play(10, lambda t: thing(100 + 40 * t, -1.5))


@RATES
def test_a_target_that_comes_back_elsewhere_is_taken_within_a_second_but_not_at_once(rate):
    scenario = Scenario(rate)
    assert set(scenario.play(5)) == {None}
    followed = scenario.play(1, thing(600, 5))
    assert (followed[0], followed[-1]) == (None, 600)


@RATES
def test_a_newcomer_who_is_a_little_like_the_target_is_never_taken(rate):
    scenario = Scenario(rate)
    scenario.play(6)
    assert set(scenario.play(30, thing(600, 0.8, who=1))) == {None}


@RATES
def test_a_twin_that_was_in_view_with_the_target_is_not_taken_even_at_its_place(rate):
    scenario = Scenario(rate)
    scenario.play(1, thing(100, 5), thing(250, 5))
    assert set(scenario.play(5, lambda t: thing(max(250 - 50 * t, 100), 1))) == {None}


@RATES
def test_a_good_likeness_is_not_taken_where_the_target_could_not_have_been(rate):
    assert set(Scenario(rate).play(10, thing(700, 2.5, who=1))) == {None}


@RATES
def test_two_equal_candidates_keep_it_lost_also_after_one_has_gone(rate):
    scenario = Scenario(rate)
    scenario.play(5)
    assert set(scenario.play(2, thing(400, 5), thing(700, 5))) == {None}
    assert set(scenario.play(5, thing(400, 5))) == {None}


def test_a_track_that_may_have_slipped_does_not_rule_out_a_rival_with_its_own_odds():
    scenario = Scenario(30)
    scenario.play(1, thing(100, 1))
    scenario.test.leader.log_odds, scenario.test.leader.doubt = 0.3, 1.0  # as after a weak link
    scenario.play(2, thing(100, 1), thing(135, 1, who=1))
    assert not any(tracklet.distractor for tracklet in scenario.test.tracklets)
    assert not any(map(scenario.test.is_sure, scenario.test.tracklets))


def test_a_rival_that_has_been_outdone_and_has_gone_is_forgotten():
    scenario = Scenario(30)
    scenario.test.leader.log_odds, scenario.test.leader.doubt = 0.3, 1.0
    scenario.play(0.2, thing(100, 1), thing(135, 1, who=1))
    assert all(tracklet.log_odds > 0 for tracklet in scenario.test.tracklets)
    scenario.play(5, thing(100, 5))
    assert scenario.test.margin(scenario.test.leader) == SETTINGS.bound


@RATES
def test_a_target_that_was_found_out_of_reach_is_then_held_like_any_other(rate):
    scenario = Scenario(rate)
    assert scenario.play(2, thing(700, 6))[-1] == 700
    assert set(scenario.play(5, thing(700, 1))) == {700}


@RATES
def test_a_swap_is_noticed_and_undone(rate):
    scenario = Scenario(rate)
    scenario.play(1, thing(100, 5))
    scenario.play(0.3, thing(105, -1, who=1))  # someone steps in front
    followed = scenario.play(1.5, lambda t: thing(105 + 80 * t, -4, who=1), thing(70, 5))
    assert followed[-1] == 70


@RATES
def test_a_fair_likeness_who_comes_in_where_the_target_walked_out_is_not_taken(rate):
    scenario = Scenario(rate)
    scenario.play(1, lambda t: thing(100 - 100 * t, 5))
    scenario.play(0.3, thing(0, 2, inside=0.4))
    scenario.play(1 / rate, thing(0, 0))  # the last sliver is shaped like a whole person
    scenario.play(1)
    assert set(scenario.play(5, lambda t: thing(40 * t, 1.6, who=1))) == {None}


@RATES
def test_a_target_that_comes_out_where_a_distractor_vanished_is_taken(rate):
    scenario = Scenario(rate)
    scenario.play(1, thing(100, 5), thing(140, -2))
    scenario.play(1)
    scenario.play(1 / rate, thing(140, 0))
    assert scenario.play(2, thing(140, 4))[-1] == 140


def test_a_sliver_at_the_edge_is_not_judged():
    scenario = Scenario(10)
    scenario.play(5)
    assert set(scenario.play(5, thing(0, 6, inside=0.3))) == {None}


def test_after_a_jerk_the_target_is_where_the_background_went():
    scenario = Scenario(25)
    scenario.play(1, thing(100, 1), thing(300, 1))
    scenario.test.move_camera(np.array([500.0, 0]))
    assert scenario.play(0.4, thing(800, 1), thing(600, 1))[-1] == 600


@pytest.mark.parametrize("seed", range(5))
def test_whatever_comes_the_state_is_bounded_and_the_target_is_in_view(seed):
    rng, test, now = (
        np.random.default_rng(seed),
        SequentialTest(thing(100, 6), 0.0, (1000, 500), SETTINGS),
        0.0,
    )
    for _ in range(300):
        now += rng.choice([0, 0.03, 0.5, -0.02, 3], p=[0.05, 0.8, 0.08, 0.05, 0.02])
        places = rng.choice(20, rng.integers(6), replace=False)
        present = [thing(50.0 * x, rng.uniform(-6, 6), rng.integers(4)) for x in places]
        target = test.update(present, now)
        assert len(test.tracklets) <= MAX_TRACKLETS
        assert all(abs(tracklet.log_odds) <= SETTINGS.bound for tracklet in test.tracklets)
        assert target is None or (target.last in present and target.log_odds >= 0)


def test_a_known_distractor_counts_against_its_own_looks():
    model = IdentityModel(looks(0), delay=0)
    unknown = model.compare(looks(1, 0.1))[0]
    for seed in range(200):
        model.add_distractor(looks(1 + seed % 5, 0.1, seed), 0.0)
    model.advance(0.0)
    assert model.compare(looks(1, 0.1, 999))[0] < 0.1 < unknown
    assert model.compare(looks(0, 0.1))[0] > 0.5


@pytest.mark.parametrize("retracted", [False, True])
def test_a_template_counts_only_once_it_can_no_longer_be_retracted(retracted):
    model = IdentityModel(looks(0), delay=0.5)
    before = model.compare(looks(1))[0]
    model.add_template(looks(1), 1.0)
    model.advance(1.4)
    assert model.compare(looks(1))[0] == before
    if retracted:
        model.retract()
    model.advance(1.6)
    assert (model.compare(looks(1))[0] > before) != retracted
