"""Damage to the phantom is named, and the interval and the doubts follow what is known."""

from dataclasses import replace

import numpy as np
import pytest
from damage import ANY_STUDY, CINES, Scan, rician
from robustness import ef_changes

import napari_edgemrf as em
from napari_edgemrf.analysis.indices import interval_names
from napari_edgemrf.analysis.intervals import slice_ml


@pytest.fixture(scope="module")
def scan():
    return Scan.of(em.make_phantom(20, 10, 128).study)


def damaged(scan, kind, strength):
    changed = (ANY_STUDY | CINES)[kind][1](scan, strength, np.random.default_rng(1))
    return replace(
        scan, **(changed if isinstance(changed, dict) else {"pixels": changed})
    ).segment()


def width(result, name="ef_percent"):
    low, high = (getattr(result.indices(), end) for end in interval_names(name))
    return high - low


@pytest.mark.parametrize(
    ("kind", "strength", "words"),
    [
        ("blank slice", 0, "slice"),
        ("collapsed slice", 0.5, "far smaller in slice"),
        ("still slice", 0, "does not contract"),
        ("dropped slice", 0, "The LV lacks slice"),
        ("cut wall", 0.6, "edge of the image cuts the epicardium"),
        ("padded wall", 0.7, "edge of the image cuts the epicardium"),
        ("no base", 2, "short of the base"),
        ("no apex", 3, "short of the apex"),
        ("shifted slice", 14, "far to one side"),
        ("coarse pixels", 2, "pixels across"),
        ("wrong slice distance", 2.2, "unlike a heart"),
        ("noise", 3, "much noise"),
        ("blur", 3, "blurred wall"),
        ("wrong slice distance", 0.1, "unlike a heart"),
        ("part of a beat", 0.55, "part of the beat is missing"),
        ("shuffled frames", 0, "out of order|swapped or shuffled"),
    ],
)
def test_damage_is_named(scan, kind, strength, words):
    assert scan.clean.status == "ok"
    result = damaged(scan, kind, strength)
    assert result.status == "check"
    assert any(word in " ".join(result.notes) for word in words.split("|"))


@pytest.mark.parametrize(("kind", "strength"), [("late slice", 5), ("own phases", 1)])
def test_slices_out_of_step_are_brought_into_step_and_saved_so(scan, tmp_path, kind, strength):
    result = damaged(scan, kind, strength)
    assert result.indices().ef_percent == pytest.approx(scan.clean.indices().ef_percent, abs=1.5)
    assert "brought into step" in " ".join(result.notes)
    assert em.load(result.save(tmp_path / "w.edgemrf")).indices() == result.indices()


def test_the_heart_rate_is_that_of_one_whole_beat_or_unknown(scan):
    assert (
        damaged(scan, "two beats", 2).indices().heart_rate_bpm
        == scan.clean.indices().heart_rate_bpm
    )
    part = damaged(scan, "part of a beat", 0.7).indices()
    assert (part.heart_rate_bpm, part.cardiac_output_l_min) == (None, None)
    assert part.peak_filling_ml_s <= 1.02 * scan.clean.indices().peak_filling_ml_s


def test_swapped_axes_are_refused_and_shuffled_ones_give_no_numbers(scan):
    with pytest.raises(em.EdgeMRFError, match="seem to be swapped"):
        damaged(scan, "frames for slices", 0)
    images = scan.pixels.reshape(-1, *scan.pixels.shape[2:])
    shuffled = np.random.default_rng(0).permutation(images).reshape(scan.pixels.shape)
    result = replace(scan, pixels=shuffled).segment()
    assert set(result.indices().scalars().values()) == {None}
    assert "swapped or shuffled" in result.notes[0]


@pytest.mark.parametrize("seed", range(2, 5))
def test_frames_in_any_other_order_are_never_ok(scan, seed):
    result = replace(scan, pixels=np.random.default_rng(seed).permutation(scan.pixels)).segment()
    assert "out of order" in " ".join(result.notes)
    assert (result.indices().peak_ejection_ml_s, result.indices().heart_rate_bpm) == (None, None)


def test_the_paper_models_volumes_stay_in_question(small):
    edits = em.Edits(dropped=[(0, 0)])
    result = em.segment(small.study, model="paper", center=small.center, edits=edits)
    assert "does not find the base" in " ".join(result.notes)


def half_counted(result):
    """`result` with its basal slice at ES in doubt."""
    endo, es = result.of("endo"), result.key_frames[1]
    share, error = endo.share.copy(), endo.share_error.copy()
    share[es - 1 : es + 2, 1], error[es - 1 : es + 2, 1] = 0.45, 0.5
    return replace(
        result, contours={**result.contours, "endo": replace(endo, share=share, share_error=error)}
    )


def test_a_slice_in_doubt_widens_the_interval_and_is_one_doubt_with_its_true_stake(result):
    doubtful, es = half_counted(result), result.key_frames[1]
    assert width(doubtful) > width(result) + 2
    assert "The labels, which hold whole slices" in doubtful.notes[0]
    first = doubtful.doubts()[0]
    assert (first.frame, first.slice, first.frames) == (es, 1, (es - 1, es, es + 1))
    change = doubtful.indices().ef_percent - result.indices().ef_percent
    assert first.ef_at_stake == pytest.approx(change, rel=0.1)
    assert len(doubtful.doubts()) <= 6


def test_the_interval_widens_on_poor_images_and_narrows_as_the_user_decides(scan):
    poor = replace(scan, pixels=rician(scan.pixels, scan.blood / 2.5, np.random.default_rng(0)))
    before = poor.segment()
    assert width(before) > width(scan.clean)
    editor = em.Editor(before)
    for frame in before.key_frames:
        for z, share in enumerate(scan.clean.coverage["endo"][frame]):
            editor.include([frame], z, share > 0.5)
    assert width(editor.result) < width(before)
    for name in ("ef_percent", "edv_ml", "esv_ml", "mass_g", "rv_ef_percent"):
        low, high = (getattr(before.indices(), end) for end in interval_names(name))
        assert low < getattr(before.indices(), name) < high


def test_confidence_does_not_depend_on_the_scale_of_theta(scan):
    theta = scan.clean.theta
    for factor in (0.1, 100):
        scaled = em.segment(scan.clean.study, theta={k: factor * v for k, v in theta.items()})
        assert scaled.confidence == pytest.approx(scan.clean.confidence, abs=0.02)


def test_the_same_heart_gives_the_same_answer_however_it_is_written():
    assert max(ef_changes(em.make_phantom(10, 8, 128).study).values()) < 2


def test_a_huge_outline_past_the_apex_is_not_worth_its_size(result):
    endo = result.of("endo")
    past = np.flatnonzero(endo.share.any(axis=0))[-1]
    outlines, share, error = endo.outlines.copy(), endo.share.copy(), endo.share_error.copy()
    outlines[:, past], share[:, past], error[:, past] = outlines[0, 2], 0, 0.25
    share[:, past - 1] = 1
    changed = replace(endo, outlines=outlines, share=share, share_error=error)
    doubtful = replace(result, contours={**result.contours, "endo": changed})
    worth = slice_ml(doubtful, "endo")
    assert worth[:, past] == pytest.approx(np.minimum(1.5 * worth[:, past - 1], worth[0, 2]))
    assert worth[result.key_frames[1], past] < worth[0, 2] / 2
