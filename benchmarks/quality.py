"""Micro-F1 on labelled graphs, against the peers' scores, and first-order LINE's link MRR by the number of blocks.

python benchmarks/quality.py [ns] [hs] [line1] [line2] [links] [sizes]
"""

import sys
import warnings

import numpy as np
import scipy.sparse
from harness import edges_path, labels_path, scorer, timed

import neembed as ne

SEEDS = (0, 1, 2)
# From the data's README: gensim 4.4 with negatives and with softmax, and the LINE authors' program.
PEERS = {
    "ns": {"blogcatalog": 38.6, "cora": 81.8, "lastfm_asia": 86.4, "ppi": 20.8, "wikipedia_pos": 54.9},
    "hs": {"blogcatalog": 38.6, "cora": 82.0, "lastfm_asia": 86.8, "ppi": 21.0, "wikipedia_pos": 51.7},
    "line1": {"blogcatalog": 38.7, "cora": 75.8, "lastfm_asia": 84.8, "ppi": 19.7},
    "line2": {"blogcatalog": 38.0, "cora": 78.7, "lastfm_asia": 85.7, "ppi": 19.3},
}
EDGE_SAMPLES = {"blogcatalog": 50_000_000, "cora": 10_000_000, "lastfm_asia": 20_000_000, "ppi": 20_000_000}


def micro_f1(embedding, name):
    return scorer().score([str(node) for node in embedding.ids], embedding.vectors, labels_path(name))["micro_f1"]


def classification(kind):
    gaps = {}
    for name, peer in PEERS[kind].items():
        graph, scores = ne.read_graph(edges_path(name)), {}
        is_line = kind.startswith("line")
        model = ne.LINE(order=int(kind[-1]), edge_samples=EDGE_SAMPLES[name]) if is_line else ne.DeepWalk(loss=kind)
        for seed in SEEDS:
            embedding = model.set_params(seed=seed).fit(graph).embedding_
            scores.setdefault(kind, []).append(micro_f1(embedding, name))
            if kind == "ns":
                scores.setdefault("ns, smoothed", []).append(micro_f1(embedding.smooth(graph), name))
                scores.setdefault("ns, refined", []).append(micro_f1(embedding.refine(graph), name))
        for label, values in scores.items():
            gaps.setdefault(label, []).append(np.mean(values) - peer)
            print(f"{label:13}{name:14}{values} mean {np.mean(values):.2f}, peer {peer}, gap {gaps[label][-1]:+.2f}")
    for label, values in gaps.items():
        print(f"{label:13}mean gap {np.mean(values):+.2f}, worst {min(values):+.2f}")


def links():
    for name in ("cora", "lastfm_asia"):
        graph, held_out = ne.evaluate.split_edges(ne.read_graph(edges_path(name)))
        pairs, ends = (
            np.searchsorted(graph.ids, frame[["source", "target"]]) for frame in (held_out, graph.to_pandas())
        )
        known = scipy.sparse.csr_array((np.ones(len(ends)), tuple(ends.T)), shape=(graph.num_nodes,) * 2)
        models = {f"LINE order 1, blocks={blocks}": ne.LINE(order=1, blocks=blocks) for blocks in (1, None, 32)}
        for label, model in {**models, "DeepWalk": ne.DeepWalk()}.items():
            plain = [model.set_params(seed=seed).fit(graph).embedding_ for seed in SEEDS]
            smoothed = [embedding.smooth(graph) for embedding in plain]
            mrr, smoothed_mrr = (
                np.mean([scorer().link_mrr(embedding.vectors, known + known.T, pairs) for embedding in embeddings])
                for embeddings in (plain, smoothed)
            )
            print(f"{name:14}{label:28}MRR {mrr:.3f}, smoothed {smoothed_mrr:.3f}")


def planted_groups(nodes, groups=10, inside=0.6):
    """Five edges a node, of which a share `inside` are drawn within its group, and the rest anywhere."""
    random = np.random.default_rng(0)
    sources = np.repeat(np.arange(nodes), 5)
    targets = random.integers(nodes, size=len(sources))
    targets = np.where(random.random(len(sources)) < inside, targets - (targets - sources) % groups, targets) % nodes
    return ne.Graph.from_edges(np.column_stack([sources, targets])), np.arange(nodes) % groups


def sizes():
    """LINE's defaults on graphs of one kind."""
    for nodes in 200, 2000, 10_000, 100_000, 1_000_000:
        graph, groups = planted_groups(nodes)
        for order in 1, 2:
            planted_line(graph, groups, order)


def planted_line(graph, groups, order):
    model, sample = ne.LINE(order=order, dim=16), np.random.default_rng(0).permutation(len(groups))[:10_000]
    seconds = timed(model.fit, graph)
    embedding = ne.Embedding(range(len(sample)), model.embedding_.vectors[sample])
    score = ne.evaluate.node_classification(embedding, dict(enumerate(groups[sample])))["micro_f1"]
    draws = model.history_["pairs"].sum()
    print(f"{graph.num_nodes:,} nodes, order {order}, {draws:,} draws: {100 * score:.1f} in {seconds:.0f} s")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    warnings.simplefilter("ignore")
    for kind in sys.argv[1:] or [*PEERS, "links", "sizes"]:
        classification(kind) if kind in PEERS else {"links": links, "sizes": sizes}[kind]()
