import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_edgemrf as em
from napari_edgemrf.data.acquisition import Acquisition
from napari_edgemrf.segmentation import Pipeline, extent


@given(st.lists(st.floats(-6, 6), min_size=1, max_size=7))
def test_the_chance_of_lying_in_the_run_matches_counting_every_run(log_odds):
    count = len(log_odds)
    runs = [range(0)] + [range(a, b + 1) for a in range(count) for b in range(a, count)]
    odds = np.array([np.exp(sum(log_odds[z] for z in run)) for run in runs])
    expected = [odds[[z in run for run in runs]].sum() / odds.sum() for z in range(count)]
    assert extent.in_one_run(np.array([log_odds]))[0] == pytest.approx(expected)


BEAT = extent.Beat.of(
    np.cos(np.linspace(0, 2 * np.pi, 20, endpoint=False)), Acquisition((20, 8, 16, 16))
)
ODDS = st.lists(st.floats(-6, 6), min_size=16, max_size=16)


def chance_of(log_odds):
    return extent.in_one_run(np.reshape(log_odds, (2, 8)) + np.array([0, 0, 9, 9, 9, 9, 0, 0]))


@given(ODDS)
def test_an_end_crosses_a_slice_at_most_twice_a_cycle(log_odds):
    share = extent.extent(chance_of(log_odds), BEAT, {}).share
    assert ((share > 0.5) != np.roll(share > 0.5, 1, axis=0)).sum(axis=0).max() <= 2
    assert np.abs(np.diff(share.sum(axis=1))).max() < 0.16 * np.ptp(share.sum(axis=1)) + 1e-5


@given(
    ODDS,
    st.dictionaries(st.tuples(st.integers(0, 19), st.integers(0, 7)), st.booleans(), max_size=5),
)
def test_every_decision_is_honoured_and_leaves_no_doubt(log_odds, decided):
    found = extent.extent(chance_of(log_odds), BEAT, decided)
    assert {at: (found.share[at], found.error[at]) for at in decided} == {
        at: (v, 0) for at, v in decided.items()
    }
    assert 0 <= found.share.min() <= found.share.max() <= 1


@pytest.mark.parametrize(("phase", "z", "counts"), [(0, 1, False), (0, 0, True), (1, 1, True)])
def test_deciding_a_basal_slice_moves_that_volume_by_its_worth_and_the_curve_stays_smooth(
    phantom, phase, z, counts
):
    # In this heart the base leaves slice 1 in systole.
    pixels = np.array(phantom.study.images)
    pixels[3:12, 1] = pixels[3:12, 0]
    pipeline = Pipeline(em.Study(pixels, phantom.study.spacing), em.load_model())
    start = pipeline.run(pipeline.model.theta, em.Edits())
    frame = start.key_frames[phase]
    result = pipeline.run(start.theta, em.Edits(**{"added" if counts else "dropped": [(frame, z)]}))
    before, after = (each.indices() for each in (start, result))
    worth = result.of("endo").area_px[frame, z] * np.prod(phantom.study.spacing) / 1000
    name = ("edv_ml", "esv_ml")[phase]
    change = worth * (counts - start.coverage["endo"][frame, z])
    assert abs(change) > worth / 2
    assert getattr(after, name) - getattr(before, name) == pytest.approx(change, rel=0.1)
    assert np.abs(np.diff(after.volume_ml)).max() < 1.5 * np.abs(np.diff(before.volume_ml)).max()


@given(st.lists(st.floats(0, 1), min_size=2, max_size=4), st.integers(0, 1))
def test_the_phases_chances_together_match_counting_every_case(alone, fullest):
    cases = np.array(list(itertools.product([0, 1], repeat=len(alone))))
    weights = np.where(cases, alone, 1 - np.array(alone)).prod(axis=1)
    weights *= extent.LENGTHENING ** ((1 - cases[:, fullest]) * cases.sum(axis=1))
    together = extent.shortening(np.array(alone)[:, None], fullest)[:, 0]
    assert together == pytest.approx(weights @ cases / weights.sum())


def test_a_slice_that_seems_surer_at_es_than_at_ed_counts_no_more_there():
    odds = np.full((20, 8), 9.0)
    odds[:, 0] = 2 * BEAT.blend[:, 1] + 0.2
    share = extent.extent(extent.chances(odds, BEAT, 1), BEAT, {}).share
    assert share[10, 0] <= share[0, 0]


def test_a_slice_left_out_at_ed_stays_out_and_one_counted_at_es_stays_in():
    chance = np.tile([0.0, 1, 1, 1, 1, 1, 1, 0], (2, 1))
    assert not extent.extent(chance, BEAT, {(0, 1): False}).share[:, 1].any()
    assert extent.extent(chance, BEAT, {(10, 0): True}).share[:, 0].min() == 1
    both = extent.extent(chance, BEAT, {(0, 1): False, (10, 1): True}).share[:, 1]
    assert both[:11] == pytest.approx(BEAT.blend[:11, 1], abs=0.05)
