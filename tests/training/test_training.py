import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from array_files import write_york

import napari_edgemrf as em
from napari_edgemrf.cli import main
from napari_edgemrf.editor.review import ReviewQueue
from napari_edgemrf.io.readers.labelled import find_cases
from napari_edgemrf.segmentation import fitting
from napari_edgemrf.segmentation.fitting import random_search
from napari_edgemrf.training.architecture import WallNetwork
from napari_edgemrf.training.distilling import NARROW_WIDTHS, narrowed
from napari_edgemrf.training.evaluation import evaluate_cases


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    """A labelled folder whose reader draws the endocardium 12% inside the truth."""
    phantom = em.make_phantom(3, 8, 128)
    middles = phantom.endo.mean(axis=2, keepdims=True)
    phantom.endo[:] = middles + 0.88 * (phantom.endo - middles)
    return write_york(tmp_path_factory.mktemp("tight"), phantom)


def test_the_random_search_is_seeded_and_finds_a_known_minimum():
    def error(theta):
        return np.log(theta["edge"] / 40) ** 2 + np.log(theta["spatial"] / 0.05) ** 2

    start = {"edge": 1.0, "spatial": 1.0, "temporal": 7.0}
    best, _ = random_search(error, start, ["edge", "spatial"], 200, seed=1)
    assert best == pytest.approx({"edge": 40, "spatial": 0.05, "temporal": 7}, rel=0.1)
    assert best == random_search(error, start, ["edge", "spatial"], 200, seed=1)[0]


def test_fine_tuning_learns_a_users_convention(tight, tmp_path):
    path = str(tmp_path / "mine.edgemodel")
    assert main(["train", str(tight), "-o", path, "--steps", "100", "--iterations", "3"]) == 0
    before, after = (
        em.evaluate(tight, model).summary()["endo_apd_mm"] for model in ("default", path)
    )
    assert after < before / 2
    assert em.load_model(path).licence == "CC-BY-NC-SA-4.0"
    assert em.load_model(path).calibration != em.load_model().calibration
    assert em.segment(find_cases(tight)[0]().study, model=path).indices().rv_edv_ml > 50


def test_the_paper_model_trains_without_a_network(tight):
    model = em.train(tight, start="paper", iterations=6)
    assert not model.networks
    assert len(model.mu) == 64
    assert em.evaluate(tight, model).summary()["endo_dice_all"] > 0.75


def test_training_from_nothing_repeats_from_its_seed(tight):
    pytest.importorskip("torch")
    from napari_edgemrf.training.networks import Effort, from_nothing

    cases, blank = [load() for load in find_cases(tight)], replace(em.load_model(), networks={})
    first, again, other = (
        from_nothing(blank, cases, [], lambda model: model, Effort(2, seed, None)).networks
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_a_network_that_has_learned_nothing_is_not_saved_as_a_model(tight):
    with pytest.raises(em.EdgeMRFError, match="more steps"):
        em.train(tight, start=None, steps=1, iterations=1)


def test_a_results_folder_teaches_its_accepted_studies_and_a_worse_model_is_refused(
    dicom_folder, tmp_path, capsys
):
    em.segment_cohort(dicom_folder, out := tmp_path / "out", formats="sunnybrook")
    with pytest.raises(em.EdgeMRFError, match="no accepted study"):
        em.train(out)
    editor = em.Editor(em.load(path := out / "scan/work.edgemrf"), path=path)
    ReviewQueue(out).decide(editor, "accepted", "")
    (case,) = (load() for load in find_cases(out))
    assert case.frames == sorted(editor.result.key_frames)
    np.testing.assert_array_equal(case.drawn["rv"][0, 3], editor.result.rv[0, 3])
    # Nothing comes closer to a model's own contours than that model.
    with pytest.raises(em.EdgeMRFError, match="is worse"):
        em.train(out, steps=5, iterations=1)
    assert "before: contours 0.00 mm off" in capsys.readouterr().out

    shutil.copytree(out / "scan/contours-auto", tmp_path / "exported/scan/contours-auto")
    shutil.copytree(dicom_folder, tmp_path / "exported/scan/DICOM")
    assert em.evaluate(tmp_path / "exported").summary()["endo_apd_mm"] < 0.01


def test_a_refused_study_counts_as_a_failure(tight):
    case = find_cases(tight)[0]()
    blank = replace(case, study=em.Study(np.zeros(case.study.shape), case.study.spacing))
    alone, both = (evaluate_cases(cases, em.load_model()) for cases in ([case], [case, blank]))
    assert both.not_found == ["study"]
    assert both.summary()["endo_dice_all"] == pytest.approx(alone.summary()["endo_dice_all"] / 2)


def test_sunnybrooks_official_layout_has_contours_in_a_tree_of_their_own(data, tmp_path):
    source = data / "sunnybrook/train/SC-HF-I-01"
    shutil.copytree(source / "DICOM", tmp_path / "images/SC-HF-I-01/DICOM")
    shutil.copytree(source / "contours-manual", tmp_path / "truth/SC-HF-I-1/contours-manual")
    (case,) = (load() for load in find_cases(tmp_path))
    expected = np.loadtxt(source / "contours-manual/IRCCI-expert/IM-0001-0048-icontour-manual.txt")
    np.testing.assert_array_equal(case.drawn["endo"][7, 11 - 2], expected[:, ::-1])


@pytest.mark.parametrize("crescents", [0, 1])
def test_narrowing_drops_the_channels_that_nothing_reads(crescents):
    torch.manual_seed(0)
    small = WallNetwork(2, crescents, NARROW_WIDTHS).eval()
    wide = WallNetwork(2, crescents).eval()
    # The wide network is the small one, with idle channels put in front of its own.
    for name, values in wide.state_dict().items():
        own = small.state_dict()[name]
        values.fill_(1 if name.endswith("running_var") else 0)
        values[tuple(slice(-size, None) for size in own.shape)] = own
    views = torch.rand(2, 3, 64, 128)
    with torch.no_grad():
        for found, expected in zip(
            narrowed(wide, 2, crescents).eval()(views), small(views), strict=True
        ):
            assert found.numpy() == pytest.approx(expected.numpy(), abs=1e-4)


def test_a_weight_that_earns_little_by_itself_goes_back_to_its_start(monkeypatch):
    def distance(_, theta):
        return 1 - 0.018 * (theta["edge"] > 0) - 0.005 * (theta["spatial"] < 0.1)

    monkeypatch.setattr(fitting, "mean_distance", distance)
    start = {"edge": 0.0, "spatial": 0.15}
    assert fitting.fit([], start, start, 100, optional=start) == (start, 1, 1)
