"""Huffman trees, stored as a link from each node to its parent, so that codes can have any length."""

import numpy as np

from neembed.kernels.jit import kernel


def huffman_tree(counts: np.ndarray) -> tuple[np.ndarray, int]:
    """The links of an optimal tree over m leaves, and its depth.

    Leaves are nodes 0 to m - 1, and inner node i is node m + i. A link is i + 1 for the first child of inner node i,
    -(i + 1) for its second child, and 0 for the root.
    """
    links = np.zeros(2 * len(counts) - 1, np.int32)
    weights = np.concatenate([counts, np.zeros(len(counts) - 1)])
    depth = _join_lightest(weights, np.argsort(counts, kind="stable"), links, np.zeros(len(links), np.int32))
    return links, depth


@kernel
def _join_lightest(weights: np.ndarray, leaves: np.ndarray, links: np.ndarray, heights: np.ndarray) -> int:
    """Inner nodes are made in order of weight, so two queues do the work of a heap."""
    count = len(leaves)
    next_leaf, next_inner = 0, count
    for parent in range(count, len(links)):
        for sign in (1, -1):
            # A leaf wins a tie, which keeps the tree shallow when many counts are zero.
            if next_leaf < count and (next_inner == parent or weights[leaves[next_leaf]] <= weights[next_inner]):
                child = leaves[next_leaf]
                next_leaf += 1
            else:
                child = next_inner
                next_inner += 1
            links[child] = sign * (parent - count + 1)
            weights[parent] += weights[child]
            heights[parent] = max(heights[parent], heights[child] + 1)
    return heights[-1]
