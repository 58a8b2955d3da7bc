import io
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.decomposition import PCA

import neembed as ne
from neembed.evaluate import scatter
from neembed.table import Table


@pytest.fixture(autouse=True)
def _no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def cloud(count, dim=5, **options):
    return ne.Embedding(range(count), np.random.default_rng(0).normal(size=(count, dim)), **options)


def points(ax):
    return np.concatenate([collection.get_offsets() for collection in ax.collections])


def style(collection):
    return tuple(collection.get_facecolor()[0, :3]), collection.get_paths()[0].vertices.tobytes()


def legend(ax):
    """The points that are drawn in the style of each entry."""
    drawn = {style(collection): np.asarray(collection.get_offsets()) for collection in ax.collections}
    entries = zip(ax.get_legend().get_texts(), ax.get_legend().legend_handles, strict=True)
    return {text.get_text(): drawn[style(handle)] for text, handle in entries}


def test_pca_is_that_of_the_trained_unit_vectors():
    e = cloud(80, trained=np.arange(80) >= 3)
    ax = ne.plot(e)
    pca = PCA(2)
    expected = pca.fit_transform(e.vectors[3:] / np.linalg.norm(e.vectors[3:], axis=1, keepdims=True))
    np.testing.assert_allclose(points(ax) * np.sign(points(ax)[0] * expected[0]), expected, atol=1e-4)
    assert f"{pca.explained_variance_ratio_[0]:.0%}" in ax.get_xlabel()
    assert ax.get_title() == "77 nodes (3 untrained left out)"


def test_tsne_keeps_groups_apart_and_repeats():
    e = ne.Embedding(range(24), np.eye(2, 5)[np.arange(24) % 2] + 0.05 * cloud(24).vectors)
    first, second = (legend(ne.plot(e, {id: id % 2 for id in e}, method="tsne")) for _ in range(2))
    np.testing.assert_equal(first, second)
    assert np.linalg.norm(first["0"].mean(axis=0) - first["1"].mean(axis=0)) > 3 * first["0"].std(axis=0).max()


def test_forty_labels_have_their_own_styles_and_fit_in_the_figure():
    e = cloud(200)
    ax = ne.plot(e, {id: id % 40 for id in e})
    everywhere = points(ne.plot(e))
    assert list(legend(ax)) == [str(label) for label in range(40)]
    for label, drawn in legend(ax).items():
        np.testing.assert_array_equal(drawn, everywhere[int(label) :: 40])
    ax.figure.draw_without_rendering()
    assert ax.figure.bbox.count_contains(ax.get_legend().get_window_extent().corners()) == 4
    assert ax.bbox.width > 5 * ax.figure.dpi


def test_too_many_labels_become_others_or_a_colour_scale():
    e = cloud(100)
    shown = legend(ne.plot(e, {id: f"l{min(id, 69)}" for id in range(90)}))
    assert [len(shown[name]) for name in ("l69", "(10 other labels)", "(no label)")] == [21, 10, 10]
    scale = ne.plot(e, {id: id / 8 for id in e}).collections[0]
    assert scale.get_array().tolist() == [id / 8 for id in e]


def test_a_node_with_several_labels_takes_the_commonest():
    shown = legend(ne.plot(cloud(4), {0: ["a", "z"], 1: ["z", "b"], 2: "z", 3: "a"}))
    assert {name: len(drawn) for name, drawn in shown.items()} == {"a": 1, "z": 3}


def test_a_sample_keeps_the_labelled_nodes_and_fetches_no_other_rows(monkeypatch):
    monkeypatch.setitem(scatter._MAX_POINTS, "pca", 60)
    e, fetched, look_up = cloud(1000), [], Table.take
    monkeypatch.setattr(Table, "take", lambda e, ids: fetched.append(list(ids)) or look_up(e, ids))
    ax, _ = (ne.plot(e, {5: "rare", 900: "rare"}) for _ in range(2))
    assert {name: len(drawn) for name, drawn in legend(ax).items()} == {"rare": 2, "(no label)": 58}
    assert ax.get_title() == "A sample of 60 from 1,000 nodes"
    assert (len(fetched[0]), fetched[0]) == (60, fetched[1])


def test_ids_and_labels_show_as_typed():
    names = ["<b>", "$x$", "_x", r"$\bad{$", "a & b"]
    ax = ne.plot(ne.Embedding(names, cloud(5).vectors), dict(zip(names, names, strict=True)))
    with mpl.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(picture := io.BytesIO(), format="svg")
    texts = list(ElementTree.fromstring(picture.getvalue()).itertext())
    assert [texts.count(name) for name in names] == [2] * 5


def test_characters_that_xml_forbids_are_spelled_out():
    ax = ne.plot(ne.Embedding(["a\uffff", "b\x01"], cloud(2).vectors), {"a\uffff": "\ufffe"})
    ax.figure.savefig(picture := io.BytesIO(), format="svg")
    ElementTree.fromstring(picture.getvalue())
    assert all(spelling in picture.getvalue() for spelling in (rb"a\uffff", rb"b\x01", rb"\ufffe"))
    with pytest.raises(ne.InputError, match=r"label of 0, '\\udc80', is not valid Unicode"):
        ne.plot(cloud(2), {0: "\udc80"})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["pca", "tsne"])
@pytest.mark.parametrize("vectors", [[[1, 2]], [[1], [-1], [2], [-3]], np.zeros((5, 3)), np.ones((7, 3))])
def test_tiny_and_flat_embeddings(vectors, method):
    drawn = points(ne.plot(ne.Embedding(range(len(vectors)), vectors), method=method))
    assert drawn.shape == (len(vectors), 2)
    assert np.isfinite(drawn).all()


def test_given_axes_are_used_and_nothing_else_changes():
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(4, 2))
    settings = dict(mpl.rcParams)
    assert ne.plot(cloud(9), {0: "a"}, ax=left) is left
    for arguments in ({"method": "umap"}, {"labels": {"x": 1}}, {"ax": figure}):
        with pytest.raises(ne.InputError):
            ne.plot(cloud(9), **arguments)
    assert (pyplot.get_fignums(), pyplot.gca(), figure.get_figwidth()) == ([figure.number], right, 4)
    assert dict(mpl.rcParams) == settings


def test_history_has_a_line_for_each_order():
    model = ne.LINE()
    with pytest.raises(ne.InputError, match="has been fitted"):
        ne.plot_history(model)
    model.history_ = pd.DataFrame({"order": [1, 1, 1, 2], "pairs": [10, 0, 30, 5], "loss": [4, 0, 3, 2]})
    lines = {line.get_label(): line.get_xydata().tolist() for line in ne.plot_history(model).lines}
    assert lines == {"LINE, order 1": [[10, 4], [40, 3]], "LINE, order 2": [[5, 2]]}


def test_history_of_a_real_fit():
    model = ne.DeepWalk(dim=8, num_walks=2).fit(ne.Graph.from_edges([(0, 1), (1, 2), (2, 0)]), client=None)
    (line,) = ne.plot_history(model).lines
    assert line.get_xydata()[-1, 0] == model.history_["pairs"].sum()
