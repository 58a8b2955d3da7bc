"""No layout is misread in silence, plain ones need no word, and the advice on the others leads to the right graph."""

import random

import pytest
from advice import attempt, graphs_by_advice
from layouts import LAYOUTS

SEEDS = 10


def is_right(graph, layout):
    def key(a, b):
        return (a, b) if layout.directed else frozenset((a, b))

    rows = graph.to_pandas().filter(["source", "target", "weight"])
    # A tie that is given as 1 is as good as one without a weight.
    found = {key(a, b): weight[0] if weight else 1 for a, b, *weight in rows.itertuples(index=False)}
    expected = {key(*pair): weight or 1 for pair, weight in layout.edges.items()}
    ids = {*layout.nodes, *(id for pair in layout.edges for id in pair)}
    return (found, graph.directed, {*graph.ids.tolist()}) == (expected, layout.directed, ids)


@pytest.mark.parametrize("lay_out", LAYOUTS)
def test_random_graphs(tmp_path, lay_out):
    for seed in range(SEEDS):
        layout = lay_out(random.Random(seed))
        path = tmp_path / layout.name
        path.write_text(layout.text)
        graph, message = attempt(path)
        assert message or is_right(graph, layout), f"seed {seed} is misread in silence"
        assert not (message and layout.is_plain), f"seed {seed}: {message}"
        if message and not layout.needs_editing:
            assert any(is_right(graph, layout) for graph in graphs_by_advice(path)), f"seed {seed}: {message}"
