import cv2
import numpy as np
import pytest

from quadfusion_ros.tracking.bases.sam2.components import components, extent
from quadfusion_ros.tracking.bases.sam2.masks import Margins, mask_of, overlay


def mask(*blocks):
    logits = np.full((64, 64), -6, np.float32)
    for x, y, width, height in blocks:
        logits[y : y + height, x : x + width] = 6
    return logits


def test_an_edge_lies_where_the_logits_cross_zero():
    logits = mask((0, 16, 32, 8))
    logits[16:24, 32] = -2  # three quarters of the way from +6
    assert np.multiply(extent(logits), 64) == pytest.approx((0, 16, 32.25, 8))


def boxes_in(*blocks):
    return [tuple(np.multiply(extent(logits), 64)) for logits, _ in components(mask(*blocks))]


def test_a_mask_in_pieces_is_read_as_a_whole_and_as_each_piece_but_specks():
    first, second, speck = (4, 4, 10, 10), (17, 4, 5, 10), (60, 60, 1, 1)
    assert boxes_in(first, second, speck) == [(4, 4, 18, 10), first, second]
    assert boxes_in() == []


@pytest.mark.parametrize("seed", range(20))
def test_the_largest_piece_is_the_one_that_opencv_finds(seed):
    noise = np.random.default_rng(seed).normal(-0.1, 1, (48, 48)).astype(np.float32)
    logits = cv2.GaussianBlur(noise, (0, 0), 0.5 + seed / 10)
    _, labels = cv2.connectedComponents((logits > 0).view(np.uint8))
    areas = np.bincount(labels.ravel())[1:]
    largest = labels == 1 + areas.argmax()
    (share,) = (share for part, share in components(logits) if ((part > 0) == largest).all())
    assert share == pytest.approx(areas.max() / areas.sum())


def test_pieces_far_apart_are_never_one_object():
    pieces = [(4, 4, 10, 10), (30, 4, 5, 10)]
    assert boxes_in(*pieces) == pieces


def test_a_box_means_the_whole_thing_rather_than_a_part_that_is_outlined_a_little_better():
    face, glasses = mask((16, 16, 32, 32)), mask((16, 20, 32, 12))
    box = (0.25, 0.25, 0.5, 0.5)
    assert mask_of(box, [glasses, face], np.array([0.85, 0.8]))[1] == 1
    assert mask_of(box, [glasses, face], np.array([0.85, 0.4]))[1] == 0


def test_a_first_mask_stays_within_the_box_and_is_never_empty():
    rng = np.random.default_rng(0)
    for _ in range(100):
        size = rng.uniform(0.005, 0.5, 2)
        box = (*(0.5 - size / 2), *size)
        wide, close = rng.normal(rng.uniform(-15, 15), 5, (2, 64, 64)).astype(np.float32)
        logits, _ = mask_of(box, [overlay(wide, close, 0.63)], np.ones(1))
        assert (np.array(extent(logits)[2:]) < size + 3 / 64).all()
        assert np.isfinite(Margins.between(logits, box).box(logits)).all()
