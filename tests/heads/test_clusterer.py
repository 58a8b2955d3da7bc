"""k-means in one process."""

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

import neembed as ne
from neembed.heads.kmeans import CentreInitializer
from neembed.heads.learner import ModelState

UPDATES = ["sum", "average", "async"]


def inertia(points, clusters):
    return sum(np.square(points[clusters == c] - points[clusters == c].mean(axis=0)).sum() for c in set(clusters))


@pytest.mark.parametrize("update", UPDATES)
def test_the_clusterer_is_as_good_as_kmeans(update):
    points = 1000 + make_blobs(3000, 5, centers=20, random_state=0)[0]
    e = ne.Embedding(range(3000), points)
    head = ne.NodeClusterer(e, 20, update=update).fit()
    found = inertia(points, head.predict(e.ids))
    assert found < 1.05 * KMeans(20, n_init=3, random_state=0).fit(points).inertia_
    assert head.history_["inertia"].iloc[-1] == pytest.approx(found, rel=0.02)


@pytest.mark.parametrize("sample_fraction", [1, 0.05])
def test_small_distant_groups_get_centres_and_keep_them(sample_fraction):
    groups = np.repeat(range(5), [20_000, 20_000, 2, 3, 4])
    points = np.random.default_rng(0).normal(size=(len(groups), 2)) + np.array([0, 8, 5000, -300, 400])[groups, None]
    e = ne.Embedding(range(len(groups)), points)
    clusters = ne.NodeClusterer(e, 5, sample_fraction=sample_fraction, epochs=4).fit().predict(e.ids)
    assert len(set(zip(groups, clusters, strict=True))) == len(set(clusters)) == 5


@pytest.mark.parametrize("update", UPDATES)
def test_empty_centres_are_revived(update, monkeypatch):
    points, groups = make_blobs(300, centers=[[0, 0], [20, 0], [0, 30]], random_state=0)
    start = ModelState(np.array([0, 0, 1e3, 1e3, 1e3, 1e3], np.float32), (np.zeros(3),))
    monkeypatch.setattr(CentreInitializer, "start", lambda *_: start)
    e = ne.Embedding(range(300), points)
    clusters = ne.NodeClusterer(e, 3, update=update, epochs=8).fit().predict(e.ids)
    assert inertia(points, clusters) == pytest.approx(inertia(points, groups))


def test_the_centres_are_the_means_of_their_clusters():
    points, groups = make_blobs(300, centers=[[100, 0], [120, 0], [100, 30]], random_state=0)
    e = ne.Embedding(range(300), points)
    head = ne.NodeClusterer(e, 3, epochs=3)
    clusters = head.fit(e.ids, groups).predict(e.ids)
    means = np.array([points[clusters == cluster].mean(axis=0) for cluster in range(3)])
    assert head.cluster_centers_ == pytest.approx(means, abs=1e-3)
