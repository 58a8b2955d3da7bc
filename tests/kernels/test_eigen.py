import numpy as np
import pytest

from neembed.kernels.eigen import top_eigenpairs

RANDOM = np.random.default_rng(0)


def gram(rows):
    return rows.T @ rows


MATRICES = {
    "one": np.array([[3.0]]),
    "zeros": np.zeros((4, 4)),
    "diagonal": np.diag([1.0, 5, 5, 2]),
    "swap": np.array([[0.0, 1], [1, 0]]),
    "random": gram(RANDOM.normal(size=(200, 70))),
    "low rank": gram(RANDOM.normal(size=(3, 50))),
    "graded": gram(RANDOM.normal(size=(90, 40)) * np.logspace(0, -8, 40)),
    "repeated": np.kron(np.eye(5), gram(RANDOM.normal(size=(9, 6)))),
    "huge": 1e250 * gram(RANDOM.normal(size=(9, 6))),
}


@pytest.mark.parametrize("name", MATRICES)
def test_eigenpairs_agree_with_lapack(name):
    matrix = MATRICES[name]
    count, tolerance = -(-len(matrix) // 2), 1e-10 * np.abs(matrix).max()
    values, vectors = top_eigenpairs(matrix, count)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(matrix)[::-1][:count], rtol=0, atol=tolerance)
    np.testing.assert_allclose(matrix @ vectors, vectors * values, rtol=0, atol=tolerance)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(count), atol=1e-12)
    assert np.all(vectors.max(axis=0) >= -vectors.min(axis=0))
