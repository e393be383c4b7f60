"""What each part of the model earns, and how the numbers stand up to changed inputs.

Usage: robustness.py [--validation] [parts] [right] [invariance] [noise] [truncation] [phantom]
"""

import json
import sys
from contextlib import suppress
from dataclasses import replace

import numpy as np
from damage import Scan, rician
from studies import data, labelled_cases

import napari_edgemrf as em
from napari_edgemrf import contours
from napari_edgemrf.analysis.metrics import Agreement
from napari_edgemrf.geometry import polar
from napari_edgemrf.segmentation import Pipeline, crescent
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
                    costs.prediction.cost["endo"].argmin(-1),
                    costs.centers,
                    costs.pixel_mm,
                    grid=model.grid,
                )
                - best[:, z]
            )
        variants = {
            "the paper's features": pipeline.run(em.load_model("paper").theta, edits),
            "the network's best radius": replace(
                full, contours={"endo": replace(full.of("endo"), outlines=best)}
            ),
            "no temporal term": pipeline.run(full.theta | {"temporal": 0}, edits),
            "the full MRF": full,
        }
        slices = sorted({z for _, z in case.drawn["endo"]})
        for label, result in variants.items():
            scores = contour_scores(case, result, ["endo"])
            rows.setdefault(label, []).append([scores["endo_dice_all"], jitter_mm(result, slices)])
    return {
        label: dict(zip(["dice", "jitter_mm"], np.mean(row, axis=0).round(4).tolist(), strict=True))
        for label, row in rows.items()
    }


def right(theta=None):
    """On the cines: the free wall's jitter, and the two stroke volumes."""
    model, jitters, strokes = em.load_model(), [], []
    for case in labelled_cases("sunnybrook"):
        pipeline, edits = Pipeline(case.study, model), em.Edits()
        result = pipeline.run(model.overridden(theta), edits)
        strokes.append(
            [result.indices(strain=False).sv_ml, result.indices(strain=False).rv_sv_ml or 0]
        )
        squares = []
        for z in np.flatnonzero((result.coverage["rv"] == 1).all(axis=0)):
            costs = pipeline.costs(z, edits)
            ring, wall = (
                contours.radii(
                    (each[:, z] - costs.centers[:, None]) * costs.pixel_mm,
                    np.zeros(2),
                    polar.DIRECTIONS,
                )
                for each in (result.epi, result.rv)
            )
            alone = crescent.thickness_cost(costs, "rv", ring).argmin(-1) * crescent.STEP_MM
            radii = (
                np.array([ring + alone, np.fmax(wall, ring)])
                * (result.pixel_mm / costs.pixel_mm)[0]
            )
            bends = np.roll(radii, 1, 1) - 2 * radii + np.roll(radii, -1, 1)
            squares.append(bends[:, :, np.median(alone, axis=0) > 0].reshape(2, -1) ** 2)
        jitters.append(np.sqrt(np.hstack(squares).mean(axis=1)))
    left, right = np.transpose(strokes)
    return {
        "jitter_mm": dict(
            zip(["network alone", "MRF"], np.mean(jitters, 0).round(2).tolist(), strict=True)
        ),
        "RV less LV stroke volume, ml": str(Agreement.of(right - left)),
        "correlation": np.corrcoef(left, right)[0, 1].round(2),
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
    yield "subtract 1024", pixels - 1024.0, study.spacing
    yield "a child's size", pixels, np.multiply(study.spacing, 0.6)
    yield "a mouse's size", pixels, np.divide(study.spacing, 12)
    hot = pixels.astype(np.float32)
    hot[(slice(None), slice(None), *(result.view_box()[0] + result.view_box()[1] // 2))] = 60_000
    yield "a hot pixel", hot, study.spacing
    if study.acquisition.cyclic:
        yield "every frame twice", np.repeat(pixels, 2, axis=0), study.spacing
        yield "four beats", np.tile(pixels, (4, 1, 1, 1)), study.spacing


def ef_changes(study):
    """How far each rewriting of a study moves its ejection fraction, in points."""
    timing = study.acquisition.timing
    base = em.segment(em.Study(np.asarray(study.images), study.spacing, timing=timing))
    return {
        name: abs(
            em.segment(em.Study(pixels, spacing, timing=timing)).indices(strain=False).ef_percent
            - base.indices(strain=False).ef_percent
        )
        for name, pixels, spacing in variants_of(study, base)
    }


def invariance():
    studies = [case.study for name in ("acdc", "sunnybrook") for case in labelled_cases(name)]
    rows = [ef_changes(study) for study in [*studies, em.open_study(data() / "siemens")]]
    return spread_of(rows)


def spread_of(rows):
    names = dict.fromkeys(name for row in rows for name in row)
    changes = {name: np.array([row[name] for row in rows if name in row]) for name in names}
    return {
        name: f"mean {v.mean():.2f}, worst {v.max():.2f}, over 2: {(v > 2).sum()} of {len(v)}"
        for name, v in changes.items()
    }


def noise():
    """How far the ejection fraction moves on poor images, and how far its interval then reaches."""
    rows, widths = [], []
    for case in labelled_cases("acdc"):
        scan, rng = Scan.of(case.study), np.random.default_rng(0)
        poor = {
            "Rician noise, SNR 5": rician(scan.pixels, scan.blood / 5, rng),
            "fold-over": scan.pixels + 0.6 * np.roll(scan.pixels, scan.pixels.shape[2] // 3, 2),
        }
        clean, found = scan.clean.indices(strain=False), {}
        for name, pixels in poor.items():
            with suppress(em.NoVentricleError):
                found[name] = replace(scan, pixels=pixels).segment().indices(strain=False)
        rows.append(
            {name: abs((v.ef_percent or 0) - clean.ef_percent) for name, v in found.items()}
        )
        found = {"clean": clean} | found
        widths.append(
            {k: v.ef_high_percent - v.ef_low_percent for k, v in found.items() if v.ef_percent}
        )
    mean_widths = {
        name: np.mean([row[name] for row in widths if name in row]).round(1) for name in widths[0]
    }
    return spread_of(rows) | {"interval widths": mean_widths}


def truncation():
    """The share of studies that get a note, whole and with slices of ventricle cut off."""
    shares = {}
    for name in ("acdc", "sunnybrook"):
        noted = []
        for case in labelled_cases(name):
            pixels, held = np.asarray(case.study.images), sorted({z for _, z in case.drawn["endo"]})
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
    found = em.segment(made.study).indices(strain=False)
    to_ml = np.prod(made.study.spacing) / 1000
    left, right = (contours.area(each).sum(axis=1) * to_ml for each in (made.endo, made.rv))
    truth = {
        "edv_ml": left.max(),
        "esv_ml": left.min(),
        "rv_edv_ml": right.max(),
        "rv_esv_ml": right.min(),
        "peak_ejection_ml_s": -np.diff(left).min() * 1000 / made.study.acquisition.frame_ms,
        "papillary_mass_g": 1.05 * made.papillary_mm2[0].sum() * made.study.spacing[0] / 1000,
    }
    return {name: round(100 * (getattr(found, name) / v - 1), 1) for name, v in truth.items()}


if __name__ == "__main__":
    checks = [parts, right, invariance, noise, truncation, phantom]
    for check in [check for check in checks if check.__name__ in sys.argv] or checks:
        print(check.__name__, json.dumps(check(), indent=1), flush=True)
