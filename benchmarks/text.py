"""How far the ten nearest neighbours of frequent words overlap gensim's, against two seeds of gensim.

gensim reads a corpus in the order given, and its vectors keep a trace of that order, which its seeds then share.
neembed shuffles. So gensim is run both on the articles as they come and with another order for each seed.

python benchmarks/text.py [MIN_COUNT EPOCHS]
"""

import random
import sys
from itertools import combinations, product

import gensim.models
import numpy as np
from harness import SHARED

import neembed as ne

SEEDS = (0, 1, 2)


def overlap(pairs):
    return np.mean([len(a & b) / 10 for first, second in pairs for a, b in zip(first, second, strict=True)])


def neighbours(models, words):
    return [[{near for near, _ in model.most_similar(word)} for word in words] for model in models]


def main(min_count=1, epochs=5):
    # gensim silently drops what follows a sequence's 10,000th token.
    lines = ne.read_sequences(SHARED / "data" / "text" / "wikipedia_stemmed.txt.gz")
    sequences = [line[start : start + 10_000] for line in lines for start in range(0, len(line), 10_000)]
    options = {"min_count": min_count, "epochs": epochs}
    ours = [ne.Word2Vec(seed=seed, **options).fit(sequences).embedding_ for seed in SEEDS]
    for label in ("in order", "shuffled"):
        peers = []
        for seed in SEEDS:
            given = sequences if label == "in order" else random.Random(seed).sample(sequences, len(sequences))
            peers.append(gensim.models.Word2Vec(given, vector_size=128, sg=1, workers=2, seed=seed, **options).wv)
        words = peers[0].index_to_key[:500]
        theirs = neighbours(peers, words)
        across, within = overlap(product(neighbours(ours, words), theirs)), overlap(combinations(theirs, 2))
        print(f"{options}, gensim {label}: ours with it {across:.3f}, it with itself {within:.3f}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
