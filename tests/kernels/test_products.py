import numpy as np
import pytest

from neembed.kernels.products import directions_from, in_panels, project
from neembed.table.components import principal_components

SHAPES = [(3, 1), (70, 16), (1030, 65), (2100, 192)]


def random_rows(shape):
    return np.random.default_rng(0).normal(0.3, np.linspace(1, 2, shape[1]), shape).astype(np.float32)


def plain_directions(centre, rows):
    return (rows - centre) / np.linalg.norm(rows - centre, axis=1, keepdims=True)


@pytest.mark.parametrize("shape", SHAPES)
def test_directions_have_unit_length_unless_the_row_is_the_centre(shape):
    rows = random_rows(shape)
    found = directions_from(centre := rows[0].astype(float), rows)
    assert not found[0].any()
    np.testing.assert_allclose(found[1:], plain_directions(centre, rows[1:]), atol=1e-7)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("adds", [False, True])
def test_a_projection_is_that_of_plain_numpy(shape, adds):
    rows, matrix, centre = random_rows(shape), random_rows((shape[1], 21)), np.full(shape[1], 0.25)
    bias, out = np.arange(21, dtype=np.float32), random_rows((shape[0], 21))
    expected = (out if adds else bias) + plain_directions(centre, rows) @ matrix
    project(rows, centre, in_panels(matrix), bias, adds, out)
    np.testing.assert_allclose(out, expected, atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_principal_components_are_those_of_plain_numpy(shape):
    rows = random_rows(shape)
    mean, variances, axes, rank = principal_components(rows, shape[1], threads=2)
    assert rank == shape[1]
    np.testing.assert_allclose(mean, rows.mean(axis=0, dtype=float))
    np.testing.assert_allclose(axes * variances @ axes.T, np.atleast_2d(np.cov(rows.T, bias=True)), atol=1e-5)
