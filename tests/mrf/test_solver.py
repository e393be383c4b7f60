import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from min_cut import exact_labels

import napari_edgemrf as em
from napari_edgemrf.mrf import Energy, solve
from napari_edgemrf.segmentation import Pipeline
from napari_edgemrf.segmentation.outline import sweeps_for


@st.composite
def energies(draw, shapes, convex=False):
    frames, walls, rays, labels = shape = draw(st.sampled_from(shapes))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    return Energy(
        rng.uniform(0, 4, shape).astype(np.float32),
        spatial=rng.uniform(0, 1.5),
        mu=rng.uniform(-1, 1, rays),
        intensity=0 if convex else rng.uniform(0, 8),
        image=rng.random((frames, rays, labels), np.float32),
        temporal=rng.uniform(0, 1.5),
        drift=rng.uniform(-1, 1, (frames, walls)),
        ray_beam=draw(st.integers(1, 3)),
        frame_beam=draw(st.integers(1, 4)),
        linked=draw(st.booleans()),
        cyclic=draw(st.booleans()),
    )


def energy_of(energy, labels):
    """Eq. 4 written out, for (candidate, frame, wall, ray) labels; infinite if a beam breaks."""
    frames, walls, rays = np.indices(labels.shape[1:])
    total = energy.unary[frames, walls, rays, labels].sum(axis=(1, 2, 3), dtype=float)
    around = labels - np.roll(labels, 1, axis=3)
    total += energy.spatial * ((around - energy.mu) ** 2).sum(axis=(1, 2, 3))
    if energy.image is not None:
        seen = energy.image[frames[:, 0], rays[:, 0], labels[:, :, 0]]
        total += energy.intensity * ((seen - np.roll(seen, 1, axis=2)) ** 2).sum(axis=(1, 2))
    allowed = (np.abs(around) <= energy.ray_beam).all(axis=(1, 2, 3))
    allowed &= (np.diff(labels, axis=2) >= 0).all(axis=(1, 2, 3))
    if energy.linked:
        first = 0 if energy.cyclic and labels.shape[1] > 2 else 1
        onward = labels - np.roll(labels, 1, axis=1)
        misses = (onward - np.asarray(energy.drift)[..., None])[:, first:]
        total += energy.temporal * (misses**2).sum(axis=(1, 2, 3))
        allowed &= (np.abs(onward[:, first:]) <= energy.frame_beam).all(axis=(1, 2, 3))
    return np.where(allowed, total, np.inf)


def brute_force(energy):
    *shape, labels = energy.unary.shape
    every = np.array(list(itertools.product(range(labels), repeat=int(np.prod(shape)))))
    return energy_of(energy, every.reshape(-1, *shape)).min()


TINY = [(1, 1, 5, 6), (2, 1, 3, 5), (3, 1, 3, 3), (1, 2, 3, 5), (2, 1, 4, 3)]


@given(energies([(1, 1, 5, 6), (1, 1, 3, 9), (1, 1, 7, 4)]), st.booleans())
def test_a_single_frame_gets_the_cheapest_closed_path(energy, reweighted):
    solution = solve(energy, reweighted=reweighted)
    assert energy_of(energy, solution.labels[None])[0] == pytest.approx(brute_force(energy))


@given(energies(TINY, convex=True))
def test_a_convex_problem_is_solved_exactly(energy):
    solution = solve(energy, max_sweeps=500, tolerance=0)
    assert solution.energy == pytest.approx(brute_force(energy), rel=1e-5)


@given(energies(TINY), st.booleans(), st.integers(1, 8))
def test_the_optimum_lies_between_the_bound_and_the_energy(energy, reweighted, sweeps):
    solution = solve(energy, reweighted=reweighted, max_sweeps=sweeps)
    assert solution.bound - 1e-3 <= brute_force(energy) <= solution.energy + 1e-3


@given(energies([(5, 2, 16, 40), (4, 1, 24, 70), (1, 2, 32, 130)]), st.booleans())
def test_no_contour_breaks_a_beam_or_crosses_the_other_wall(energy, reweighted):
    solution = solve(energy, reweighted=reweighted, max_sweeps=1)
    assert energy_of(energy, solution.labels[None])[0] == pytest.approx(solution.energy, rel=1e-5)
    assert sum(energy.terms(solution.labels).values()) == pytest.approx(solution.energy, rel=1e-5)
    fine = solution.fine
    assert np.abs(fine - np.roll(fine, 1, axis=2)).max() <= energy.ray_beam + 1e-6
    assert (np.diff(fine, axis=1) >= -1e-6).all()
    assert np.abs(fine - solution.labels).max() <= 1


@given(energies([(6, 1, 12, 20), (3, 1, 8, 70), (4, 2, 8, 12)], convex=True))
def test_larger_convex_problems_match_a_minimum_cut(energy):
    optimum = energy_of(energy, exact_labels(energy)[0][None])[0]
    solution = solve(energy, max_sweeps=50_000, tolerance=1e-5)
    assert solution.bound - 1e-2 <= optimum <= solution.energy + 1e-2
    assert solution.energy == pytest.approx(optimum, rel=1e-3)


@given(st.floats(5, 25))
def test_radii_are_refined_below_one_label(wall):
    unary = np.broadcast_to((np.arange(32) - wall) ** 2, (4, 1, 8, 32))
    assert solve(Energy(unary, spatial=1, temporal=1)).fine == pytest.approx(wall, abs=0.02)


def test_min_marginals_show_where_the_wall_is_in_doubt():
    unary = np.tile((np.arange(64.0) - 30) ** 2, (1, 1, 16, 1))
    unary[..., :5, :] = 0
    spread = solve(Energy(unary, spatial=0.05)).spread()[0, 0]
    assert spread[2] > 3 * spread[10]


@given(energies([(2, 1, 3, 5), (1, 2, 3, 6)], convex=True), st.integers(2, 4))
def test_a_pruned_cut_finds_the_optimum_that_it_is_given_room_for(energy, count):
    labels = exact_labels(energy)[0]
    for found in (labels, exact_labels(energy, labels, count)[0]):
        assert energy_of(energy, found[None])[0] == pytest.approx(brute_force(energy), rel=1e-5)


@pytest.mark.parametrize("z", [0, 1, 3, 6])
def test_the_sweeps_that_ship_come_close_to_a_minimum_cut(small, z):
    model = em.load_model()
    energy = Pipeline(small.study, model).costs(z, em.Edits()).energy(model.theta)
    # Every fourth ray and the labels that it can reach, or the cut would take minutes.
    unary = energy.unary[:, :, ::4, 20:100]
    energy = replace(
        energy,
        unary=unary - unary.min(axis=-1, keepdims=True),
        mu=0.0,
        frame_beam=int(energy.frame_beam.max()),
    )
    optimum = energy_of(energy, exact_labels(energy)[0][None])[0]
    solution = solve(energy, max_sweeps=sweeps_for(model.theta, linked=True))
    assert energy_of(energy, solution.labels[None])[0] == pytest.approx(optimum, rel=0.005)


@pytest.mark.parametrize("seed", range(4))
def test_a_stiff_wall_in_a_faint_image_is_found_as_a_whole(seed):
    rng, labels = np.random.default_rng(seed), np.arange(48)
    wells = np.minimum((labels - 8) ** 2 / 50 + 0.1, (labels - 36) ** 2 / 50).clip(max=1)
    unary = 0.02 * (wells + rng.normal(0, 1.5, (1, 1, 32, 48)) + np.zeros((8, 1, 1, 1)))
    energy = Energy(unary - unary.min(axis=-1, keepdims=True), spatial=0.15, temporal=0.5)
    optimum = energy_of(energy, exact_labels(energy)[0][None])[0]
    assert solve(energy).energy == pytest.approx(optimum, rel=0.005)
