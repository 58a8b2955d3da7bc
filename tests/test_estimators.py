"""scikit-learn's protocol. To add an estimator, give it a row in CASES."""

import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest
from samples import communities, topics
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.metrics import get_scorer, pairwise_distances_argmin_min, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_html_repr, get_tags
from sklearn.utils.validation import check_is_fitted

import neembed as ne

POINTS, GROUPS = make_blobs(240, 6, centers=3, cluster_std=4, random_state=0)
IDS = np.arange(len(POINTS))
E = ne.Embedding(IDS, POINTS)
EDGES = np.array(communities(count=2, size=20))


class Case(NamedTuple):
    kind: str | None  # scikit-learn's estimator type
    parameters: dict[str, Any]  # for a quick fit
    worse: dict[str, Any]  # one parameter that a search must reject
    X: Any  # rows, which scikit-learn can split
    y: Any = None
    prepare: Callable[[Any], Any] | None = None  # from those rows to what `fit` takes
    scoring: Callable[..., float] | None = None


def final_loss(pipeline, _X, _y=None):
    return -pipeline[-1].history_["loss"].iloc[-1]


def of_graphs(**parameters):
    return Case(None, {"dim": 8, **parameters}, {"learning_rate": 1e-6}, EDGES, None, ne.Graph.from_edges, final_loss)


def typed(edges):
    return ne.Graph.from_relations({("a", "a"): edges, ("a", "b"): edges})


def with_relations(edges):
    return ne.Graph.from_edges(
        pd.DataFrame(edges).assign(kind=edges.sum(axis=1) % 2),
        source=0,
        target=1,
        relation=2,
        directed=True,
        bipartite=False,
    )


CASES = {
    ne.DeepWalk: of_graphs(num_walks=2, walk_length=20, episode_size=5000),
    ne.Node2Vec: of_graphs(num_walks=2, walk_length=20, episode_size=5000, q=2),
    ne.MetaPath2Vec: of_graphs(num_walks=2, walk_length=20, episode_size=5000)._replace(prepare=typed),
    ne.QuickWalk: of_graphs(episode_size=5000),
    ne.Recommender: of_graphs(epochs=10),
    ne.ComplEx: of_graphs(epochs=10)._replace(prepare=with_relations),
    ne.LINE: of_graphs(edge_samples=10_000, episode_size=5000),
    ne.Word2Vec: Case(
        None, {"dim": 8, "sample": 0, "episode_size": 20_000}, {"learning_rate": 1e-6}, topics(40), scoring=final_loss
    ),
    ne.NodeClassifier: Case("classifier", {"e": E, "epochs": 5, "partitions": 1}, {"learning_rate": 1e-9}, IDS, GROUPS),
    ne.NodeRegressor: Case("regressor", {"e": E, "epochs": 5, "partitions": 1}, {"penalty": 1e9}, IDS, POINTS[:, 0]),
    ne.NodeClusterer: Case("clusterer", {"e": E, "k": 3, "epochs": 5, "partitions": 1}, {"k": 1}, IDS),
}

TRANSFORMERS = [ne.FeatureEncoder, ne.NodeVectors]  # they have no seed, and nothing to search over


@pytest.fixture(params=CASES, ids=lambda kind: kind.__name__)
def estimator(request):
    return request.param(**CASES[request.param].parameters)


@pytest.fixture
def case(estimator):
    return CASES[type(estimator)]


@pytest.fixture
def data(case):
    return case.prepare(case.X) if case.prepare else case.X


def learnt(estimator):
    result = estimator.predict(IDS) if hasattr(estimator, "e") else estimator.embedding_.vectors
    return result.tolist()


def test_every_public_estimator_has_a_case():
    assert {kind for name in ne.__all__ if hasattr(kind := getattr(ne, name), "fit")} == {*CASES, *TRANSFORMERS}


@pytest.mark.parametrize("kind", TRANSFORMERS)
def test_a_transformer_is_cloned_pickled_and_put_in_a_pipeline(kind):
    X = pd.DataFrame(POINTS if kind is ne.FeatureEncoder else IDS).rename_axis("id")
    results = [
        step.transform(X)
        for step in (kind(E).fit(X), pickle.loads(pickle.dumps(kind(E).fit(X))), make_pipeline(clone(kind(E))).fit(X))
    ]
    for result in results:
        assert np.allclose(getattr(result, "vectors", result), POINTS, atol=0.2)
    assert clone(kind(E)).e is E


def test_tags(estimator, case):
    tags = get_tags(estimator)
    assert (tags.estimator_type, tags.target_tags.required) == (case.kind, case.y is not None)


def test_fit_returns_the_estimator_fitted_and_with_the_same_parameters(estimator, case, data):
    parameters = estimator.get_params()
    with pytest.raises(NotFittedError):
        check_is_fitted(estimator)
    assert estimator.fit(data, y=case.y) is estimator
    check_is_fitted(estimator)
    assert all(value is parameters[name] for name, value in estimator.get_params().items())
    assert learnt(pickle.loads(pickle.dumps(estimator))) == learnt(estimator)


def test_a_clone_is_unfitted_and_learns_the_same(estimator, case, data):
    twin = clone(estimator.set_params(seed=3).fit(data, case.y))
    with pytest.raises(NotFittedError):
        check_is_fitted(twin)
    assert twin.get_params() == estimator.get_params()
    assert getattr(twin, "e", E) is E
    assert learnt(twin.fit(data, case.y)) == learnt(estimator)


def test_parameters_are_checked_only_by_fit(estimator, case, data):
    broken = clone(estimator.set_params(seed="none"))
    with pytest.raises(ValueError, match="seed"):
        broken.fit(data, case.y)
    with pytest.raises(NotFittedError):
        check_is_fitted(broken)
    with pytest.raises(ValueError, match="no parameter 'sead'"):
        estimator.set_params(sead=1)


def test_a_search_over_a_pipeline(estimator, case, data):
    pipeline = make_pipeline(FunctionTransformer(case.prepare), estimator)
    ((name, worse),) = case.worse.items()
    grid = {f"{pipeline.steps[-1][0]}__{name}": [worse, getattr(estimator, name)]}
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(pipeline, grid, scoring=case.scoring, cv=folds, error_score="raise").fit(case.X, case.y)
    assert search.best_index_ == 1
    check_is_fitted(search.best_estimator_)
    assert learnt(search.best_estimator_[-1]) == learnt(estimator.fit(data, case.y))
    assert type(estimator).__name__ in estimator_html_repr(search)


def test_no_fit_imports_scikit_learn():
    fits = [
        (kind(**case.parameters), case.prepare(case.X) if case.prepare else case.X, case.y)
        for kind, case in CASES.items()
    ]
    program = """
import pickle, sys
print(len([estimator.fit(X, y) for estimator, X, y in pickle.load(sys.stdin.buffer)]), "sklearn" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", program], input=pickle.dumps(fits))
    assert output.split() == [b"%d" % len(CASES), b"False"]


@pytest.mark.parametrize(
    "y",
    [POINTS[:, 0] > 0, np.where(GROUPS == 1, "a", "b"), POINTS[:, :2] > 0, POINTS[:, :3] > 0],
    ids=["flags", "two classes", "two columns", "three columns"],
)
def test_roc_auc(y):
    head = ne.NodeClassifier(E, epochs=5, partitions=1).fit(IDS, y)
    probabilities = head.predict_proba(IDS)
    expected = roc_auc_score(y, probabilities if y.ndim == 2 else probabilities[:, 1])
    assert get_scorer("roc_auc")(head, IDS, y) == pytest.approx(expected, abs=1e-3)
    assert y.ndim == 1 or get_scorer("average_precision")(head, IDS, y) > 0.8
    assert expected > 0.8


@pytest.mark.parametrize("ids", [IDS.tolist(), IDS[:, None]], ids=["list", "column"])
def test_cross_validation_of_many_classes(ids):
    head = ne.NodeClassifier(E, epochs=10, partitions=1)
    assert cross_val_score(head, ids, GROUPS, cv=2, scoring="roc_auc_ovr").min() > 0.85
    assert np.array_equal(head.fit(ids, GROUPS).decision_function(ids).argmax(axis=1), head.predict(ids))


@pytest.mark.parametrize("ids", [None, [200, 3, 77, 3, 150, 12, 31]])
def test_the_clusterers_labels_and_score_follow_from_its_centres(ids):
    head, chosen = ne.NodeClusterer(E, 3, epochs=3), IDS if ids is None else ids
    labels = head.fit_predict(ids and iter(ids))
    nearest, distances = pairwise_distances_argmin_min(POINTS[chosen], head.cluster_centers_)
    assert labels.tolist() == head.labels_.tolist() == nearest.tolist()
    assert head.score(chosen) == pytest.approx(-np.square(distances).sum(), rel=1e-4)
    assert make_pipeline(clone(head)).fit_predict(chosen).tolist() == nearest.tolist()
