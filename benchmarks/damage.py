"""How many damaged studies are "ok" and yet far from the clean study's numbers.

Usage: damage.py [--validation] [KIND...]. It needs EDGEMRF_DATA. Each study gets every kind of
damage that applies to it, at strengths that take turns. The last line is JSON.
"""

import json
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter1d, zoom
from studies import labelled_cases

import napari_edgemrf as em
from napari_edgemrf import contours

MOST_POINTS, MOST_SHARE = 3, 0.08


@dataclass(frozen=True)
class Scan:
    """A study as arrays, stored base first, with its clean result and any edits."""

    pixels: np.ndarray
    spacing: tuple
    timing: str
    clean: em.Result = None
    edits: em.Edits = field(default_factory=em.Edits)

    @classmethod
    def of(cls, study):
        scan = cls(np.asarray(study.images, np.float32), study.spacing, study.acquisition.timing)
        if not (clean := scan.segment()).orientation.base_first:
            scan = replace(scan, pixels=scan.pixels[:, ::-1])
            clean = scan.segment()
        return replace(scan, clean=clean)

    def segment(self):
        timed = {"frame_ms": 40} if self.timing == "cycle" else {}
        study = em.Study(self.pixels, self.spacing, timing=self.timing, **timed)
        return em.segment(study, edits=self.edits)

    @property
    def held(self):
        return np.flatnonzero(self.clean.coverage["endo"][self.clean.key_frames[0]] >= 0.5)

    def inside(self, rng):
        return rng.choice(self.held[1:-2])

    @property
    def heart(self):
        """The middle and the radius of the epicardium in mid-ventricle, in pixels."""
        wall = self.clean.epi[self.clean.key_frames[0], self.held[len(self.held) // 3]]
        return contours.centroid(wall), np.sqrt(contours.area(wall) / np.pi)

    @property
    def blood(self):
        frame = self.clean.key_frames[0]
        return np.median(self.pixels[frame][self.clean.labels(frame) == 1])

    def one_slice(self, z, change):
        pixels = self.pixels.copy()
        pixels[:, z] = change(pixels[:, z])
        return pixels


def rician(pixels, sigma, rng):
    real, imaginary = sigma * rng.standard_normal((2, *pixels.shape), np.float32)
    return np.hypot(pixels + real, imaginary)


def shrunk(images, center, factor):
    """Images drawn in towards a point."""
    rows, cols = (
        np.clip(np.rint(c + (np.arange(n) - c) / factor), 0, n - 1).astype(int)
        for c, n in zip(center, images.shape[1:], strict=True)
    )
    return images[:, rows[:, None], cols]


def shaded(scan, depth):
    """A metal artefact: lost signal over the lateral wall."""
    (row, col), radius = scan.heart
    rows, cols = np.indices(scan.pixels.shape[2:])
    near = np.exp(-((rows - row) ** 2 + (cols - col - 0.8 * radius) ** 2) / (0.8 * radius) ** 2)
    return scan.pixels * (1 - depth * near).astype(np.float32)


def cut_at(scan, share):
    (_, col), radius = scan.heart
    return round(col + share * radius)


def padded(scan, share):
    return scan.pixels * (np.arange(scan.pixels.shape[3]) < cut_at(scan, share))


def swapped_slices(scan, apart, rng):
    order, first = np.arange(scan.pixels.shape[1]), scan.held[1]
    other = min(first + apart, len(order) - 1)
    order[[first, other]] = other, first
    return scan.pixels[:, order]


def own_phases(scan, most, rng):
    lags = rng.integers(0, round(most * len(scan.pixels)), scan.pixels.shape[1])
    return np.stack([np.roll(scan.pixels[:, z], lag, 0) for z, lag in enumerate(lags)], axis=1)


def from_ed(scan):
    return np.roll(scan.pixels, -scan.clean.key_frames[0], axis=0)


# By kind: its strengths, and what it does to a scan. It gives pixels, or other fields of `Scan`.
ANY_STUDY = {
    "blank slice": ([0, 0.5], lambda s, k, r: s.one_slice(s.inside(r), lambda x: k * s.blood)),
    "smeared slice": (
        [7, 13, 25],
        lambda s, k, r: s.one_slice(s.inside(r), lambda x: uniform_filter1d(x, k, axis=1)),
    ),
    "collapsed slice": (
        [0.3, 0.5, 0.7],
        lambda s, k, r: s.one_slice(s.inside(r), lambda x: shrunk(x, s.heart[0], k)),
    ),
    "noisy slice": (
        [1, 2, 4],
        lambda s, k, r: s.one_slice(s.inside(r), lambda x: rician(x, s.blood / k, r)),
    ),
    "still slice": (
        [0],
        lambda s, k, r: s.one_slice(s.inside(r), lambda x: x[s.clean.key_frames[0]]),
    ),
    "shifted slice": (
        [8, 20, 45],
        lambda s, k, r: s.one_slice(s.inside(r), lambda x: np.roll(x, k, axis=2)),
    ),
    "dropped slice": (
        [0, -1],
        lambda s, k, r: {"edits": em.Edits(dropped=[(s.clean.key_frames[k], s.inside(r))])},
    ),
    "swapped slices": ([2, 4], swapped_slices),
    "cut wall": ([0.3, 0.6, 0.85], lambda s, k, r: s.pixels[..., : cut_at(s, k)]),
    "padded wall": ([0.3, 0.7], lambda s, k, r: padded(s, k)),
    "no base": ([1, 1, 2], lambda s, k, r: s.pixels[:, s.held[0] + k :]),
    "no apex": ([2, 3], lambda s, k, r: s.pixels[:, : s.held[-1] + 1 - k]),
    "noise": ([3, 5, 10], lambda s, k, r: rician(s.pixels, s.blood / k, r)),
    "blur": ([1.5, 2.5, 4], lambda s, k, r: gaussian_filter(s.pixels, (0, 0, k, k))),
    "coarse pixels": (
        [2, 3],
        lambda s, k, r: {
            "pixels": zoom(s.pixels, (1, 1, 1 / k, 1 / k), order=1),
            "spacing": (s.spacing[0], s.spacing[1] * k, s.spacing[2] * k),
        },
    ),
    "fold-over": (
        [0.3, 0.6, 1],
        lambda s, k, r: s.pixels + k * np.roll(s.pixels, s.pixels.shape[2] // 3, axis=2),
    ),
    "shadow": ([0.5, 0.9], lambda s, k, r: shaded(s, k)),
    "wrong slice distance": (
        [0.1, 0.4, 2.2],
        lambda s, k, r: {"spacing": (k * s.spacing[0], *s.spacing[1:])},
    ),
}
CINES = {
    "late slice": ([2, 5, 9], lambda s, k, r: s.one_slice(s.inside(r), lambda x: np.roll(x, k, 0))),
    "late basal slice": (
        [4, 8],
        lambda s, k, r: s.one_slice(s.held[0], lambda x: np.roll(x, k, 0)),
    ),
    "own phases": ([0.3, 1], own_phases),
    "part of a beat": (
        [0.35, 0.55, 0.7, 0.8],
        lambda s, k, r: from_ed(s)[: round(k * len(s.pixels))],
    ),
    "late start": ([0.15, 0.25], lambda s, k, r: from_ed(s)[round(k * len(s.pixels)) : -2]),
    "two beats": ([2], lambda s, k, r: np.tile(s.pixels, (k, 1, 1, 1))),
    "frames for slices": ([0], lambda s, k, r: s.pixels.swapaxes(0, 1)),
    "wrongly reshaped": ([0], lambda s, k, r: s.pixels.swapaxes(0, 1).reshape(s.pixels.shape)),
    "shuffled frames": ([0], lambda s, k, r: r.permutation(s.pixels)),
}


def damaged(scan, turn, kinds=()):
    """(kind, strength, the damaged scan) for each kind that applies."""
    for place, (kind, (strengths, damage)) in enumerate((ANY_STUDY | CINES).items()):
        if (kind in ANY_STUDY or scan.timing == "cycle") and kind in (kinds or [kind]):
            strength = strengths[(turn + place) % len(strengths)]
            changed = damage(scan, strength, np.random.default_rng([turn, place]))
            changed = changed if isinstance(changed, dict) else {"pixels": changed}
            yield kind, strength, replace(scan, **changed)


def errors(found, clean):
    """The indices that are given, and are too far from the clean study's."""
    off = []
    for name in ("ef_percent", "edv_ml", "mass_g", "heart_rate_bpm"):
        ours, theirs = getattr(found, name), getattr(clean, name)
        if (
            ours
            and theirs
            and abs(ours - theirs) > (MOST_POINTS if "ef" in name else MOST_SHARE * theirs)
        ):
            off.append(f"{name} {ours:.1f} for {theirs:.1f}")
    return off


def verdict(scan):
    try:
        result = scan.segment()
    except em.EdgeMRFError:
        return "refused", []
    off = errors(result.indices(strain=False), scan.clean.indices(strain=False))
    return "check" if result.status == "check" else "wrong" if off else "right", off


if __name__ == "__main__":
    kinds = [argument for argument in sys.argv[1:] if not argument.startswith("--")]
    cases = [*labelled_cases("acdc"), *labelled_cases("sunnybrook")[::2]]
    counts = defaultdict(Counter)
    for turn, case in enumerate(cases):
        for kind, strength, scan in damaged(Scan.of(case.study), turn, kinds):
            outcome, off = verdict(scan)
            counts[kind][outcome] += 1
            if outcome == "wrong":
                print(f"{case.study.name}, {kind} {strength}: {', '.join(off)}", flush=True)
    for kind, count in counts.items():
        print(f"{kind:22}{dict(count)}")
    total = sum(counts.values(), Counter())
    print(json.dumps({**total, "wrong_percent": round(100 * total["wrong"] / total.total(), 2)}))
