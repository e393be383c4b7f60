"""What each part of the model earns, and how the numbers stand up to changed inputs.

Usage: robustness.py [--validation] [parts] [invariance] [truncation] [phantom]
"""

import json
import sys
from dataclasses import replace

import numpy as np
from studies import data, labelled_cases

import napari_edgemrf as em
from napari_edgemrf import contours
from napari_edgemrf.analysis.indices import measure
from napari_edgemrf.geometry import polar
from napari_edgemrf.segmentation import Pipeline
from napari_edgemrf.training.evaluation import contour_scores


def jitter_mm(result, slices):
    """The RMS second difference over time of the endocardium's radius on each ray."""
    radii = np.linalg.norm((result.endo - result.centers[:, :, None]) * result.pixel_mm, axis=-1)[
        :, slices
    ]
    return np.sqrt(np.nanmean((np.roll(radii, 1, 0) - 2 * radii + np.roll(radii, -1, 0)) ** 2))


def parts(name="sunnybrook", theta=None):
    """Dice and jitter on Sunnybrook's cines. All variants share centres and extent."""
    model, rows = em.load_model(name), {}
    for case in labelled_cases("sunnybrook"):
        pipeline, edits = Pipeline(case.study, model), em.Edits()
        full = pipeline.run(model.overridden(theta), edits)
        best = full.endo.copy()
        for z in np.flatnonzero(contours.exists(best).any(axis=0)):
            costs = pipeline.costs(z, edits)
            best[:, z] += (
                polar.to_contours(
                    costs.prediction.cost[:, 0].argmin(-1), costs.centers, full.pixel_mm
                )
                - best[:, z]
            )
        variants = {
            "the paper's features": pipeline.run(em.load_model("paper").theta, edits),
            "the network's best radius": replace(full, endo=best),
            "no temporal term": pipeline.run(full.theta | {"temporal": 0}, edits),
            "the full MRF": full,
        }
        slices = sorted({z for _, z in case.endo})
        for label, result in variants.items():
            scores = contour_scores(case, result, 1)
            rows.setdefault(label, []).append([scores["endo_dice_all"], jitter_mm(result, slices)])
    return {
        label: dict(zip(["dice", "jitter_mm"], np.mean(row, axis=0).round(4).tolist(), strict=True))
        for label, row in rows.items()
    }


def variants_of(study, result):
    pixels, (gap, row_mm, col_mm) = np.asarray(study.images), study.spacing
    (top, left), (height, width) = result.view_box()
    yield "flip rows", pixels[:, :, ::-1], study.spacing
    yield "flip columns", pixels[..., ::-1], study.spacing
    yield "transpose", pixels.swapaxes(2, 3), (gap, col_mm, row_mm)
    yield (
        "crop",
        pixels[:, :, max(top - 25, 0) : top + height + 16, max(left - 18, 0) : left + width + 29],
        study.spacing,
    )
    yield "reverse slices", pixels[:, ::-1], study.spacing
    yield "shift frames", np.roll(pixels, 7, axis=0), study.spacing
    yield "scale intensities", pixels * 0.037, study.spacing


def ef_changes(study):
    """How far each rewriting of a study moves its ejection fraction, in points."""
    timing = study.acquisition.timing
    base = em.segment(em.Study(np.asarray(study.images), study.spacing, timing=timing))
    return {
        name: abs(
            em.segment(em.Study(pixels, spacing, timing=timing)).indices().ef_percent
            - base.indices().ef_percent
        )
        for name, pixels, spacing in variants_of(study, base)
    }


def invariance():
    studies = [case.study for name in ("acdc", "sunnybrook") for case in labelled_cases(name)]
    rows = [ef_changes(study) for study in [*studies, em.open_study(data() / "siemens")]]
    changes = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return {
        name: {
            "mean": v.mean().round(2),
            "worst": v.max().round(2),
            "over 1.5": f"{(v > 1.5).sum()} of {len(v)}",
        }
        for name, v in changes.items()
    }


def truncation():
    """The share of studies that get a note, whole and with slices of ventricle cut off."""
    shares = {}
    for name in ("acdc", "sunnybrook"):
        noted = []
        for case in labelled_cases(name):
            pixels, held = np.asarray(case.study.images), sorted({z for _, z in case.endo})
            if name == "sunnybrook":  # stored apex first
                pixels, held = pixels[:, ::-1], [pixels.shape[1] - 1 - z for z in held[::-1]]
            cuts = [
                (pixels, "short of"),
                (pixels[:, held[0] + 2 :], "the base"),
                (pixels[:, : held[-1] - 2], "the apex"),
            ]
            timing = case.study.acquisition.timing
            notes = [
                (em.segment(em.Study(cut, case.study.spacing, timing=timing)).notes, word)
                for cut, word in cuts
            ]
            noted.append(
                [
                    word in " ".join(found) or "Three slices" in " ".join(found)
                    for found, word in notes
                ]
            )
        shares[name] = dict(
            zip(
                ["whole", "2 basal cut", "3 apical cut"],
                np.mean(noted, axis=0).round(2).tolist(),
                strict=True,
            )
        )
    return shares


def phantom():
    """Errors in percent on the sample, whose truth is known."""
    made = em.make_phantom()
    coverage = 1.0 * contours.exists(np.array([made.endo, made.epi]))
    truth = measure(made.study.acquisition, made.endo, made.epi, coverage).scalars()
    found = em.segment(made.study).indices().scalars()
    return {
        name: round(100 * (found[name] / truth[name] - 1), 1)
        for name in ("edv_ml", "esv_ml", "peak_ejection_ml_s")
    }


if __name__ == "__main__":
    checks = [parts, invariance, truncation, phantom]
    for check in [check for check in checks if check.__name__ in sys.argv] or checks:
        print(check.__name__, json.dumps(check(), indent=1), flush=True)
