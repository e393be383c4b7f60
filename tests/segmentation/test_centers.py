import numpy as np
import pytest
from scipy.ndimage import shift

from napari_edgemrf.segmentation import centers


def test_centres_follow_a_drifting_image(phantom):
    frame = phantom.study.read_slice(5)[0]
    drift = np.array([[0, 0], [1.2, -0.7], [2.9, 0.4], [1.5, 2.2]])
    frames = np.array([shift(frame, step, order=3) for step in drift])
    start = np.array(phantom.center[1:])
    track = centers.track(frames, start, np.array(phantom.study.spacing[1:]), cyclic=True)
    assert track - start == pytest.approx(drift, abs=0.2)
