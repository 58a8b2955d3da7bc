"""What packed pairs and their long episodes do to quality, against the same fit with plain pairs.

python benchmarks/packing.py [dblp_citations] [cnr2000]
"""

import sys
from unittest.mock import patch

import numpy as np
from harness import cpu_name, edges_path, labels_path, timed
from quality import SEEDS, micro_f1

import neembed as ne
from neembed.training import plan

# DBLP is the largest labelled graph, and needs this width to count as a large model.
CASES = {"dblp_citations": {"dim": 176, "num_walks": 5}, "cnr2000": {}}
PLANS = {"packed": {}, "plain": {"_MAX_PLAIN_EPISODES": np.inf}, "packed, with no ramp": {"_PACKED_RAMP": 0}}
HELD_OUT_PAIRS = 4000


def compare(name, parameters):
    graph, held_out = ne.evaluate.split_edges(ne.read_graph(edges_path(name)))
    held_out = held_out.sample(HELD_OUT_PAIRS, random_state=0)
    for label, changes in PLANS.items():
        for seed in SEEDS:
            model = ne.DeepWalk(**parameters, seed=seed)
            with patch.dict(vars(plan), changes):
                seconds = timed(model.fit, graph)
            links = ne.evaluate.link_prediction(model.embedding_, graph, held_out)
            is_scored = seed == 0 and labels_path(name).exists()  # it takes longer than the fit
            labelled = f", Micro-F1 {micro_f1(model.embedding_, name):.1f}" if is_scored else ""
            print(f"{name}, {label}, seed {seed}: {len(model.history_)} episodes in {seconds:.0f} s,", end=" ")
            print(f"MRR {links['mrr']:.3f}, AUC {links['auc']:.4f}{labelled}")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    print(cpu_name())
    for name in sys.argv[1:] or CASES:
        compare(name, CASES[name])
