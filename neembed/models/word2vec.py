"""Skip-gram on the user's own sequences."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import dask.bag
import numpy as np

from neembed.base.errors import InputError
from neembed.corpus.sequences import Encoded, SequenceCorpus, encode_bag, encode_iterable
from neembed.graph import Graph
from neembed.graph.nodes import NodeIndex
from neembed.graph.shards import ArcShards
from neembed.models.base import Model
from neembed.models.fitting import Prepare, TrainingData
from neembed.models.parameters import Parameters, settings_of
from neembed.runtime import Runtime, ThreadRuntime
from neembed.training.trainer import Stage


@dataclass(kw_only=True, eq=False, repr=False)
class Word2Vec(Model):
    """Skip-gram (Mikolov et al. 2013). `fit` takes a Dask bag or any iterable of token lists, and reads it once.

    window: the largest distance between a pair's tokens. Each position draws its own radius, from 1 to this.
    epochs: passes over the sequences. "auto" takes 5, or up to 100 if there are few pairs for each token.
    sample: word2vec's threshold for dropping frequent tokens, or 0 to drop none. "auto" takes 0.001, or up to 0.01
        if there are few distinct tokens.
    min_count: rarer tokens are removed.
    sequence_vectors: also train a vector for each sequence, to predict its tokens, as `sequence_embedding_`.

    `epochs_` and `sample_` are the values used, and `corpus_summary_` counts the sequences and tokens. The other
    parameters are common to all models: see docs/models.md.
    """

    window: int = 5
    epochs: int | Literal["auto"] = "auto"
    sample: float | Literal["auto"] = "auto"
    min_count: int = 1
    sequence_vectors: bool = False

    @contextmanager
    def _open(
        self, data: Any, parameters: Parameters, more_ids: NodeIndex | None, threads: int | None
    ) -> Iterator[Prepare]:
        kept = None if more_ids is None else more_ids.array
        if isinstance(data, dask.bag.Bag):

            @contextmanager
            def prepare_bag(runtime: Runtime) -> Iterator[TrainingData]:
                with encode_bag(data, parameters["min_count"], kept, runtime) as encoded:
                    yield _training_data(encoded, runtime, parameters)

            yield prepare_bag
            return

        with (
            closing(ThreadRuntime(threads)) as local,
            encode_iterable(_checked_iterable(data), parameters["min_count"], kept, local) as on_disk,
        ):

            @contextmanager
            def prepare_spooled(runtime: Runtime) -> Iterator[TrainingData]:
                with runtime.adopt(on_disk.pieces) as pieces:
                    yield _training_data(on_disk._replace(pieces=pieces), runtime, parameters)

            yield prepare_spooled


def _checked_iterable(data: Any) -> Iterable[Any]:
    if isinstance(data, str | os.PathLike):
        way_out = "For a file, pass read_sequences(path). For text, split it into lists of tokens."
    elif isinstance(data, Graph):
        way_out = "Use DeepWalk, or pass random_walks(graph)."
    elif hasattr(data, "columns"):
        way_out = "Pass its column of token lists."
    elif not isinstance(data, Iterable):
        way_out = "Pass a list of lists, say."
    else:
        return data
    raise InputError(
        f"Word2Vec.fit takes a Dask bag or an iterable of token lists, not {type(data).__name__}. {way_out}"
    )


def _training_data(encoded: Encoded, runtime: Runtime, parameters: Parameters) -> TrainingData:
    vocabulary = encoded.vocabulary
    options = {name: parameters[name] for name in ("epochs", "window", "sample", "sequence_vectors")}
    corpus = SequenceCorpus(encoded, runtime, **options)
    summary = {
        "sequences": vocabulary.sequences,
        "tokens": vocabulary.all_tokens,
        "distinct_tokens": vocabulary.all_distinct,
        "tokens_kept": int(vocabulary.counts.sum()),
        "distinct_tokens_kept": int(np.count_nonzero(vocabulary.counts)),
    }
    after = f" left after min_count={parameters['min_count']}" * (summary["tokens_kept"] < summary["tokens"])
    return TrainingData(
        NodeIndex(vocabulary.ids),
        vocabulary.counts > 0,
        [Stage(corpus, settings_of(parameters))],
        why_no_pairs=f"no sequence has two tokens{after}. A line of text is split at white space only.",
        why_untrained="those tokens were only ever alone in a sequence, once min_count and sample had dropped others.",
        links=ArcShards.of(corpus.sample_links()),
        train_longer="Raise epochs" + ", or set sample to 0" * bool(corpus.sample) + ".",
        corpus_summary=summary,
        chosen={"epochs": corpus.epochs, "sample": corpus.sample},
    )
