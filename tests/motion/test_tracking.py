from dataclasses import replace

import numpy as np
import pytest
from tracking import Field

import napari_edgemrf as em
from napari_edgemrf import contours
from napari_edgemrf.motion import tracking


@pytest.fixture(scope="module")
def deformed(phantom):
    """One textured slice, squeezed and twisted by a known field with a weak sector."""
    rng = np.random.default_rng(0)
    field = replace(Field.random(phantom.endo[0, 4], rng), twist=0.15, weak=np.radians(10))
    image = phantom.study.read_slice(4)[0] + 25 * np.kron(
        rng.normal(size=(64, 64)), np.ones((3, 3))
    )
    shares = np.sin(np.pi * np.arange(12) / 12) ** 2
    frames = np.array([field.applied(image, share) for share in shares])
    return em.segment(em.Study(frames[:, None], phantom.study.spacing, frame_ms=70)), field


def test_tissue_follows_a_known_squeeze_and_twist(deformed):
    result, field = deformed
    tracks = result.tracks()[:, 0]
    truth = field.moved(tracks[0, 1], 1)
    assert np.linalg.norm((tracks[6, 1] - truth) * result.pixel_mm, axis=-1).mean() < 0.5
    expected = 100 * (contours.perimeter(truth) / contours.perimeter(tracks[0, 1]) - 1)
    strain = result.strain()
    assert result.indices().gcs_percent == pytest.approx(expected, abs=1)
    assert abs(strain.rotation_degrees[6, 1]) == pytest.approx(np.degrees(0.15), abs=1.5)
    # The phantom's septum is at 190°, so 10° is in the lateral wall.
    assert "lateral" in strain.names[np.nanargmax(strain.peak_circumferential)]
    assert np.nanmedian(strain.time_to_peak_ms) == 420


def test_tissue_stays_on_the_walls_and_in_order_and_closes_the_cycle(result):
    tracks = result.tracks()
    assert tracks.shape == (20, 10, 3, 64, 2)
    np.testing.assert_array_equal(contours.exists(tracks[:, :, 1]), contours.exists(result.endo))
    for image in [(0, 2), (7, 4), (13, 6)]:
        inner, middle, outer = tracks[image]
        assert contours.distances(inner, result.endo[image]).max() < 0.1
        assert contours.distances(outer, result.epi[image]).max() < 0.1
        turns = (middle - middle.mean(axis=0)) @ [1j, 1]
        assert (np.angle(np.roll(turns, -1) / turns) > 0).all()
    steps = np.linalg.norm(np.diff(tracks[:, 4, 1], axis=0, append=tracks[:1, 4, 1]), axis=-1).mean(
        axis=1
    )
    assert steps[-1] < steps.max() / 2


def test_the_phantoms_strain_is_that_of_its_true_walls(phantom, result):
    strain = result.strain()
    endo, epi = (wall[:, list(strain.slices)] for wall in (phantom.endo, phantom.epi))
    lengths = contours.perimeter((endo + epi) / 2).sum(axis=1)
    thickness = np.linalg.norm(epi - endo, axis=-1).sum(axis=(1, 2))
    assert strain.circumferential.shape == strain.radial.shape == (20, 16)
    assert strain.global_circumferential == pytest.approx(100 * (lengths / lengths[0] - 1), abs=1.5)
    assert result.indices().grs_percent == pytest.approx(
        100 * (thickness.max() / thickness[0] - 1), abs=6
    )
    assert strain.systolic_rate_per_s == pytest.approx(
        np.diff(lengths).min() / lengths[0] / 0.045, rel=0.15
    )
    assert abs(result.indices().twist_degrees) < 3
    assert result.indices().max_thickness_mm == pytest.approx(9, abs=1.5)


def test_a_correction_moves_the_tissue_and_only_its_slice_is_tracked_again(
    dicom_result, monkeypatch
):
    editor, calls, track = em.Editor(dicom_result), [], tracking.track
    before = editor.result.tracks()
    monkeypatch.setattr(tracking, "track", lambda *given: calls.append(1) or track(*given))
    editor.pin("endo", 3, 4, *(target := dicom_result.endo[3, 4, 8] - 2))
    after = editor.result.tracks()
    assert contours.distances(target[None], after[3, 4, 0]) < 0.5
    np.testing.assert_array_equal(after[:, :4], before[:, :4])
    assert len(calls) == 1


def test_two_unlinked_frames_have_no_strain_and_saved_work_keeps_its_own(small, result, tmp_path):
    pair = em.segment(
        em.Study(np.asarray(small.study.images)[[0, 4]], small.study.spacing, timing="unlinked")
    )
    assert (pair.strain(), pair.indices().gcs_percent, np.isnan(pair.tracks()).all()) == (
        None,
        None,
        True,
    )
    saved = em.load(result.save(tmp_path / "w.edgemrf"))
    assert saved.indices().gcs_percent == result.indices().gcs_percent < -15
