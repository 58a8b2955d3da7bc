"""Word2Vec against gensim's on people's judgements of word pairs, and on analogies. All three sets come with gensim.

python benchmarks/word_similarity.py /usr/share/dictd/gcide.dict.dz

The corpus is any gzipped English text with empty lines between paragraphs, such as that of Debian's `dict-gcide`.
"""

import gzip
import random
import re
import sys

import gensim.models
import numpy as np
from gensim.test.utils import datapath

import neembed as ne

SEEDS = (0, 1, 2)
OPTIONS = {"min_count": 5, "epochs": 3}


def scores(vectors):
    pairs = (vectors.evaluate_word_pairs(datapath(name))[1].statistic for name in ("wordsim353.tsv", "simlex999.txt"))
    return *pairs, vectors.evaluate_word_analogies(datapath("questions-words.txt"), restrict_vocab=15_000)[0]


def ours(paragraphs, seed):
    e = ne.Word2Vec(seed=seed, **OPTIONS).fit(paragraphs).embedding_
    return dict(zip(e.ids, e.vectors, strict=True))


def theirs(paragraphs, seed):
    """Shuffled, since a dictionary's order would count against it."""
    shuffled = random.Random(seed).sample(paragraphs, len(paragraphs))
    return gensim.models.Word2Vec(shuffled, vector_size=128, sg=1, workers=2, seed=seed, **OPTIONS).wv


if __name__ == "__main__":
    with gzip.open(sys.argv[1], "rt", errors="ignore") as file:
        paragraphs = [words for text in file.read().lower().split("\n\n") if (words := re.findall("[a-z]+", text))]
    print(f"{sum(map(len, paragraphs)):,} tokens. Spearman's rho on WordSim-353 and SimLex-999, and analogies solved")
    runs = []
    for seed in SEEDS:
        peer, own, alike = theirs(paragraphs, seed), ours(paragraphs, seed), gensim.models.KeyedVectors(128)
        alike.add_vectors(peer.index_to_key, np.array([own[word] for word in peer.index_to_key]))
        runs.append([scores(alike), scores(peer)])
        print(f"seed {seed}: neembed {np.round(runs[-1][0], 3)}, gensim {np.round(runs[-1][1], 3)}", flush=True)
    print("means: neembed {}, gensim {}".format(*np.mean(runs, axis=0).round(3)))
