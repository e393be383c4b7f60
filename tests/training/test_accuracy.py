"""Floors on real studies that no network was taught. They sit just under the shipped models."""

import numpy as np
import pytest
from robustness import ef_changes
from studies import validation_cases

import napari_edgemrf as em
from napari_edgemrf import contours
from napari_edgemrf.training.evaluation import evaluate_cases

pytestmark = pytest.mark.usefixtures("data")


def test_default_on_acdc():
    scores = evaluate_cases(validation_cases("acdc"), em.load_model()).summary()
    floors = {"cavity_dice_ed": 0.962, "cavity_dice_es": 0.93, "confidence_auroc": 0.88}
    floors |= {"myocardium_dice_ed": 0.888, "myocardium_dice_es": 0.912}
    floors |= {"rv_dice_ed": 0.915, "rv_dice_es": 0.87}
    assert {name: scores[name] for name in floors if scores[name] < floors[name]} == {}
    ceilings = {"ef_percent": 2, "edv_ml": 5, "mass_g": 8, "insertion_degrees": 7}
    errors = {name: scores[f"{name}_error"].mean_absolute for name in ceilings}
    assert {name: error for name, error in errors.items() if error > ceilings[name]} == {}


@pytest.mark.parametrize(("model", "floor"), [("sunnybrook", 0.91), ("paper", 0.7)])
def test_the_other_models_on_sunnybrook(model, floor):
    scores = evaluate_cases(validation_cases("sunnybrook"), em.load_model(model)).summary()
    assert scores["endo_dice_all"] > floor


def test_each_model_keeps_its_convention_on_either_scanner(data):
    """Sunnybrook's experts draw the wider cavity at end-systole."""
    for study in (validation_cases("acdc")[2].study, validation_cases("sunnybrook")[1].study):
        narrow, wide = (em.segment(study, model=name) for name in ("default", "sunnybrook"))
        es = narrow.indices().es_frame
        both = contours.exists(narrow.endo[es]) & contours.exists(wide.endo[es])
        assert (
            np.median(contours.area(wide.endo[es, both]) / contours.area(narrow.endo[es, both]))
            > 1.05
        )


def test_rewriting_a_study_leaves_its_ejection_fraction():
    for case in (validation_cases("acdc")[0], validation_cases("sunnybrook")[0]):
        assert max(ef_changes(case.study).values()) < 1.5
