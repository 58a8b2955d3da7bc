"""How far the ten nearest neighbours of frequent words overlap gensim's, against two seeds of gensim."""

from itertools import combinations, product

import gensim.models
import numpy as np
from harness import SHARED

import neembed as ne

SEEDS = (0, 1, 2)


def overlap(pairs):
    return np.mean([len(a & b) / 10 for first, second in pairs for a, b in zip(first, second, strict=True)])


if __name__ == "__main__":
    # gensim silently drops what follows a sequence's 10,000th token.
    lines = ne.read_sequences(SHARED / "data" / "text" / "wikipedia_stemmed.txt.gz")
    sequences = [line[start : start + 10_000] for line in lines for start in range(0, len(line), 10_000)]
    for min_count, epochs in ((1, 5), (5, 20)):
        options = {"min_count": min_count, "epochs": epochs}
        peers = [
            gensim.models.Word2Vec(sequences, vector_size=128, sg=1, workers=2, seed=seed, **options).wv
            for seed in SEEDS
        ]
        ours = [ne.Word2Vec(seed=seed, **options).fit(sequences).embedding_ for seed in SEEDS]
        words = peers[0].index_to_key[:500]
        theirs, ours = (
            [[{near for near, _ in model.most_similar(word)} for word in words] for model in models]
            for models in (peers, ours)
        )
        across, within = overlap(product(ours, theirs)), overlap(combinations(theirs, 2))
        print(f"{options}: with gensim {across:.3f}, gensim with itself {within:.3f}", flush=True)
