"""Tracking and strain beside optical flow, on real images that known fields deform.

Usage: tracking.py [--validation]. It needs EDGEMRF_DATA and opencv-python-headless. An image
of mid-ventricle at ED is squeezed and twisted through a beat, with one weak sector and 4% noise.
The last line is JSON.
"""

import json
import time
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import map_coordinates
from studies import labelled_cases

import napari_edgemrf as em
from napari_edgemrf import contours

FRAMES, NOISE, HALF_SIDE = 14, 0.04, 48


@dataclass(frozen=True)
class Field:
    """A squeeze that keeps the muscle's area, weaker in one sector, with a twist and a drift."""

    center: np.ndarray
    radius: float
    shortening: float
    twist: float
    weak: float
    drift: np.ndarray

    @classmethod
    def random(cls, endo, rng):
        radius = np.sqrt(contours.area(endo) / np.pi)
        shortening, twist = (
            rng.uniform(0.15, 0.3),
            np.radians(rng.uniform(5, 12)) * rng.choice([-1, 1]),
        )
        facts = shortening, twist, rng.uniform(0, 2 * np.pi), rng.normal(0, 1, 2)
        return cls(contours.centroid(endo), radius, *facts)

    def moved(self, points, share):
        place = (points - self.center) @ np.array([1j, 1])
        radius, angle = np.abs(place), np.angle(place)
        weakness = np.exp(4 * (np.cos(angle - self.weak) - 1))
        kept = 1 - share * self.shortening * (1 - 0.8 * weakness)
        fade = np.exp(-((np.maximum(radius / self.radius - 1.6, 0) / 0.7) ** 2))
        lost = (1 - kept**2) * np.minimum(radius, self.radius) ** 2 * fade
        place = np.sqrt(radius**2 - lost) * np.exp(1j * (angle + share * self.twist * fade))
        return self.center + share * self.drift + np.stack([place.imag, place.real], axis=-1)

    def applied(self, image, share):
        wanted = np.moveaxis(np.indices(image.shape), 0, -1).astype(float)
        source = wanted.copy()
        for _ in range(30):
            source += 0.7 * (wanted - self.moved(source, share))
        return map_coordinates(image, np.moveaxis(source, -1, 0), order=3, mode="nearest")


def scenes(cases):
    """For each case: a one-slice study, its field, and the share of the squeeze on each frame."""
    shares = np.sin(np.pi * np.arange(FRAMES) / FRAMES) ** 2
    for seed, case in enumerate(cases):
        rng, drawn = np.random.default_rng(seed), case.drawn["endo"]
        ed = max(drawn, key=lambda image: contours.area(drawn[image]))[0]
        z = int(np.median([z for t, z in drawn if t == ed]))
        corner = np.maximum(contours.centroid(drawn[ed, z]).astype(int) - HALF_SIDE, 0)
        image = case.study.read_slice(z)[ed][tuple(map(slice, corner, corner + 2 * HALF_SIDE))]
        field = Field.random(drawn[ed, z] - corner, rng)
        frames = np.array([field.applied(image, share) for share in shares])
        frames += rng.normal(0, NOISE * np.percentile(image, 99), frames.shape)
        yield em.Study(frames[:, None].astype(np.float32), case.study.spacing), field, shares


def flows():
    """By name, a function from two images to (2, row, col) flow."""
    import cv2
    from skimage.registration import optical_flow_ilk, optical_flow_tvl1

    dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    dis.setFinestScale(0)

    def by_dis(first, second):
        pair = (np.clip(255 * image, 0, 255).astype(np.uint8) for image in (first, second))
        return np.moveaxis(dis.calc(*pair, None), -1, 0)[::-1]

    return {"DIS": by_dis, "ILK": optical_flow_ilk, "TV-L1": optical_flow_tvl1}


def carried(flow, images, points, last):
    """Points of frame 0 on frame `last`: by steps, and by one leap."""
    images, stepped = images / np.percentile(images, 99.5), points

    def along(field, at):
        return at + np.stack([map_coordinates(axis, at.T, order=1) for axis in field], axis=-1)

    for frame in range(last):
        stepped = along(flow(images[frame], images[frame + 1]), stepped)
    return stepped, along(flow(images[0], images[last]), points)


def scores(study, field, shares, peers):
    result = em.segment(study, edits=em.Edits(ed_frame=0))
    tracks, es = result.tracks()[:, 0], int(shares.argmax())
    truth = np.array([field.moved(tracks[0], share) for share in shares])

    def off_mm(points):
        return np.linalg.norm((points - truth[es, 1]) * result.pixel_mm, axis=-1).mean()

    found = {"ours_mm": off_mm(tracks[es, 1])}
    for name, flow in peers.items():
        stepped, leapt = carried(flow, study.read_slice(0), tracks[0, 1], es)
        found |= {f"{name}_mm": off_mm(stepped), f"{name}_direct_mm": off_mm(leapt)}
    ours, theirs = result.strain(), replace(result, tissue=truth[:, None]).strain()
    misses = (ours.circumferential - theirs.circumferential)[es]
    weakest = np.nanargmax(ours.circumferential[es])
    return found | {
        "global_points": abs(ours.global_circumferential[es] - theirs.global_circumferential[es]),
        "segment_points": np.nanmean(np.abs(misses)),
        # A sector that straddles two segments makes both weak.
        "weak_found": theirs.circumferential[es, weakest]
        > np.nanmax(theirs.circumferential[es]) - 1,
    }


def on_cines(cases):
    """Peak global strain by diagnosis, how far a flip or noise moves it, and the time it takes."""
    groups, moves, seconds = defaultdict(list), [], []
    for case in cases:
        pixels, spacing = np.asarray(case.study.images, np.float32), case.study.spacing
        noise = np.random.default_rng(0).normal(0, NOISE * np.percentile(pixels, 95), pixels.shape)
        start = time.perf_counter()
        result = em.segment(em.Study(pixels, spacing))
        middle = time.perf_counter()
        result.tracks()
        seconds.append([middle - start, time.perf_counter() - middle])
        groups[case.study.name.split("-")[1]].append(
            [result.indices().gcs_percent, result.indices().grs_percent]
        )
        others = (
            em.segment(em.Study(each, spacing)) for each in (pixels[..., ::-1], pixels + noise)
        )
        moves.append(
            [abs(each.indices().gcs_percent - result.indices().gcs_percent) for each in others]
        )
    return {
        "gcs_grs_by_group": {name: np.round(values, 1).tolist() for name, values in groups.items()},
        "worst_move_by_flip_and_noise": np.max(moves, axis=0).round(2).tolist(),
        "segmenting_and_tracking_s": np.median(seconds, axis=0).round(2).tolist(),
    }


if __name__ == "__main__":
    cines, peers = labelled_cases("sunnybrook"), flows()
    rows = [scores(*scene, peers) for scene in scenes([*labelled_cases("acdc"), *cines])]
    figures = {name: round(float(np.mean([row[name] for row in rows])), 3) for name in rows[0]}
    best = min(
        value for name, value in figures.items() if name.endswith("_mm") and name != "ours_mm"
    )
    print(json.dumps(figures | {"ratio": round(figures["ours_mm"] / best, 2), **on_cines(cines)}))
