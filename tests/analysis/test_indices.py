"""Indices of cylinders, whose volumes are known."""

import numpy as np
import pytest
from shapes import circle, result_of

import napari_edgemrf as em
from napari_edgemrf.analysis import regional
from napari_edgemrf.data.acquisition import Acquisition

BEAT = 20 - 6 * np.sin(np.pi * np.arange(20) / 20) ** 2


def cylinder(radii, slices=6, spacing=(10, 1, 1), phases=(None, None), **known):
    radii = np.broadcast_to(np.reshape(radii, (len(radii), -1)), (len(radii), slices))
    endo = radii[..., None, None] * circle(1)
    epi = np.sqrt(radii**2 + 300)[..., None, None] * circle(1)
    acquisition = Acquisition((*radii.shape, 64, 64), spacing, **known)
    return result_of(
        acquisition, em.Edits(ed_frame=phases[0], es_frame=phases[1]), endo=endo, epi=epi
    ).indices()


def test_every_index_of_a_whole_beat():
    found = cylinder(np.roll(BEAT, 3), frame_ms=50, height_cm=180, weight_kg=80)
    edv, esv = np.pi * 60 * np.array([400, 196]) / 1000
    rate = np.abs(np.diff(np.pi * 0.06 * BEAT**2)).max() / 0.05
    expected = {
        "ed_frame": 3, "es_frame": 13, "edv_ml": edv, "esv_ml": esv, "sv_ml": edv - esv,
        "ef_percent": 51, "mass_g": 1.05 * np.pi * 18, "heart_rate_bpm": 60, "bsa_m2": 2,
        "cardiac_output_l_min": 0.06 * (edv - esv), "edv_ml_m2": edv / 2,
        "peak_ejection_ml_s": rate, "peak_filling_ml_s": rate,
    }  # fmt: skip
    assert {name: getattr(found, name) for name in expected} == pytest.approx(expected, rel=1e-3)


def test_without_timing_or_body_size_those_indices_are_none():
    found = cylinder(BEAT)
    assert (found.cardiac_output_l_min, found.peak_filling_ml_s, found.edv_ml_m2) == (None,) * 3


def test_one_frame_has_a_volume_but_no_phases():
    found = cylinder([20])
    assert found.volume_ml == pytest.approx([np.pi * 24], rel=1e-3)
    assert (found.ed_frame, found.es_frame, found.ef_percent, found.edv_ml) == (None,) * 4


@pytest.mark.parametrize("timing", ["open", "cycle"])
@pytest.mark.parametrize("part", [np.s_[:7], np.s_[4:13], np.s_[11:18]])
def test_a_part_of_a_beat_that_misses_ed_or_es_has_no_ejection_fraction(part, timing):
    found = cylinder(BEAT[part], timing=timing)
    assert (found.ef_percent, found.ed_frame, found.es_frame) == (None, None, None)
    assert "part of a beat" in " ".join(found.notes)


def test_a_prospectively_gated_sequence_with_both_phases_has_one():
    assert cylinder(BEAT[:16], timing="open").ef_percent == pytest.approx(51)


def test_slices_that_beat_out_of_step_have_no_ejection_fraction():
    radii = np.stack([np.roll(np.tile(BEAT, 4), 3 * z) for z in range(6)], axis=1)
    assert cylinder(radii, timing="open").ef_percent is None


def test_three_slices_have_areas_but_no_volumes():
    found = cylinder(BEAT, slices=3)
    assert found.area_mm2[0] == pytest.approx([np.pi * 400] * 3, rel=1e-3)
    assert (found.volume_ml, found.edv_ml, found.ef_percent, found.mass_g) == (None,) * 4


def test_unknown_spacing_gives_the_ejection_fraction_but_no_millilitres():
    found = cylinder(BEAT, spacing=None)
    assert found.ef_percent == pytest.approx(51)
    assert (found.volume_ml, found.edv_ml, found.mass_g, found.area_mm2) == (None,) * 4


def test_volumes_follow_the_true_positions():
    found = cylinder(BEAT, positions_mm=(0, 10, 20, 40, 50, 60))
    assert found.edv_ml == pytest.approx(np.pi * 400 * 0.07, rel=1e-3)


def test_the_user_may_choose_ed_and_es():
    assert cylinder(BEAT, phases=(0, 5)).ef_percent == pytest.approx(100 * (1 - 17**2 / 400))


@pytest.mark.parametrize("turn", [1, -1])
@pytest.mark.parametrize("base_first", [True, False])
def test_a_thick_patch_lands_in_its_aha_segment(turn, base_first):
    endo, epi = np.tile(circle(20), (6, 1, 1)), np.tile(circle(26), (6, 1, 1))
    degrees = (turn * (np.linspace(0, 360, 400, endpoint=False) - 250)) % 360
    epi[np.s_[:2] if base_first else np.s_[4:], (degrees > 60) & (degrees < 120)] *= 30 / 26
    orientation = regional.Orientation(base_first, np.radians(250), turn)
    thickness = regional.segment_thickness(endo, epi, orientation)
    assert regional.SEGMENTS[thickness.argmax()] == "basal inferoseptal"
    assert np.delete(thickness, 2) == pytest.approx(6, abs=0.05)


def test_shortening_is_the_loss_of_circumference():
    wall = BEAT[:, None, None, None] * circle(1)
    assert regional.shortening(wall, 0)[10] == pytest.approx(30)
