"""Vectors brought down to two dimensions."""

import numpy as np

from neembed.base.extras import import_extra


def project(vectors: np.ndarray, method: str) -> tuple[np.ndarray, list[str]]:
    """A point for each vector, and the names of the two axes."""
    points, shares = _principal_components(vectors)
    if method == "pca":
        return points, [f"PC {axis} ({share:.0%} of the variance)" for axis, share in enumerate(shares, 1)]
    manifold = import_extra("sklearn.manifold", "scikit-learn", "t-SNE")
    if len(points) > 3 and shares[0]:  # otherwise two components already show every distance
        start = 1e-4 * points / points[:, 0].std()
        tsne = manifold.TSNE(perplexity=min(30, (len(points) - 1) / 3), init=start, random_state=0)
        points = tsne.fit_transform(np.pad(vectors, ((0, 0), (0, 1))))  # it refuses a single column
    return points, ["t-SNE 1", "t-SNE 2"]


def _principal_components(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centred = vectors - vectors[0]  # first, so that equal vectors leave no rounding error to be magnified
    centred -= centred.mean(axis=0)
    left, lengths, _ = np.linalg.svd(centred, full_matrices=False)
    lacking = max(0, 2 - len(lengths))
    points = np.pad(left[:, :2] * lengths[:2], ((0, 0), (0, lacking)))
    points *= np.where(points.max(axis=0) < -points.min(axis=0), -1, 1)  # the signs are arbitrary, so fix them
    return points, np.pad(lengths[:2] ** 2 / (np.sum(lengths**2) or 1), (0, lacking))
