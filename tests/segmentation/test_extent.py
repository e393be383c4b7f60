import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_edgemrf.geometry import temporal
from napari_edgemrf.segmentation import extent


@given(st.lists(st.floats(-6, 6), min_size=1, max_size=7))
def test_the_chance_of_lying_in_the_run_matches_counting_every_run(log_odds):
    count = len(log_odds)
    runs = [range(0)] + [range(a, b + 1) for a in range(count) for b in range(a, count)]
    odds = np.array([np.exp(sum(log_odds[z] for z in run)) for run in runs])
    expected = [odds[[z in run for run in runs]].sum() / odds.sum() for z in range(count)]
    assert extent.in_one_run(np.array([log_odds]))[0] == pytest.approx(expected)


@given(st.lists(st.floats(0, 1), min_size=3, max_size=30))
def test_a_slice_leaves_the_ventricle_at_most_once_a_beat(chances):
    inside = temporal.one_bump(np.array(chances)) > 0.5
    assert (inside != np.roll(inside, 1)).sum() <= 2
