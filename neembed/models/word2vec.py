"""Skip-gram on the user's own sequences."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import dask.bag
import numpy as np

from neembed.base.errors import InputError
from neembed.corpus.sequences import Encoded, SequenceCorpus, encode_bag, encode_iterable
from neembed.corpus.tokens import Vocabulary
from neembed.graph import Graph
from neembed.graph.nodes import NodeIndex
from neembed.graph.shards import ArcShards
from neembed.models.fitting import Fit
from neembed.models.skip_gram import SkipGramModel
from neembed.runtime import ThreadRuntime

if TYPE_CHECKING:
    from neembed.embedding import Embedding


@dataclass(kw_only=True, eq=False, repr=False)
class Word2Vec(SkipGramModel):
    """Skip-gram (Mikolov et al. 2013). `fit` takes a Dask bag or any iterable of token lists, and reads it once.

    window: the largest distance between a pair's tokens. Each position draws its own radius, from 1 to this.
    epochs: passes over the sequences. "auto" takes 5, or up to 100 if there are few pairs for each token.
    sample: word2vec's threshold for dropping frequent tokens, or 0 to drop none. "auto" takes 0.001, or up to 0.01
        if there are few distinct tokens.
    min_count: rarer tokens are removed.
    sequence_vectors: also train a vector for each sequence, to predict its tokens, as `sequence_embedding_`. Its
        ids are the sequences' positions, from 0. Very short sequences need many epochs.

    `epochs_` and `sample_` are the values used, and `corpus_summary_` counts the sequences and tokens. A token is an
    integer or a string, and `7` is `"7"`. The corpus is kept at 4 bytes a token, in Dask's `temporary-directory` or on
    the workers, so it may be larger than memory.
    """

    window: int = 5
    epochs: int | Literal["auto"] = "auto"
    sample: float | Literal["auto"] = "auto"
    min_count: int = 1
    sequence_vectors: bool = False

    if TYPE_CHECKING:
        sequence_embedding_: Embedding = field(init=False)

    @contextmanager
    def _read(self, data: Any, fit: Fit) -> Iterator[Any]:
        """A bag can be computed again after a loss. Anything else is encoded once, to this machine's disk."""
        if isinstance(data, dask.bag.Bag):
            yield data
            return
        with (
            closing(ThreadRuntime(self.threads)) as local,
            encode_iterable(_checked_iterable(data), self.min_count, _ids_to_keep(fit), local) as on_disk,
        ):
            yield on_disk

    def _train(self, data: Any, fit: Fit) -> dict[str, Any]:
        if isinstance(data, Encoded):
            encoded = data._replace(pieces=fit.stack.enter_context(fit.runtime.adopt(data.pieces)))
        else:
            encoded = fit.stack.enter_context(encode_bag(data, self.min_count, _ids_to_keep(fit), fit.runtime))
        corpus = SequenceCorpus(encoded, fit.runtime, self.epochs, self.window, self.sample, self.sequence_vectors)
        summary = _summary(encoded.vocabulary)
        is_cut = summary["tokens_kept"] < summary["tokens"]
        if not corpus.examples:
            after = f" left after min_count={self.min_count}" * is_cut
            raise InputError(
                f"There is no pair to train: no sequence has two tokens{after}. "
                "A line of text is split at white space only."
            )
        shown = (
            f"{count:,} {name.replace('_', ' ')}" for name, count in summary.items() if is_cut or "kept" not in name
        )
        fit.monitor.note(f"The corpus has {', '.join(shown)}.")

        nodes, start = NodeIndex(encoded.vocabulary.ids), None
        if fit.refresh:
            nodes = fit.refresh.with_old_types(nodes, None)
            start = fit.refresh.match(nodes, encoded.vocabulary.counts > 0, None, fit.monitor)
        fit.begin(nodes, corpus.fingerprint)
        if fit.checkpoint:
            fit.checkpoint.choices.update(epochs=corpus.epochs, sample=corpus.sample)
        results = self._train_on_windows(fit, nodes, corpus, start)
        alone = "those tokens were only ever alone in a sequence, once min_count and sample had dropped others."
        longer = f"Raise epochs{', or set sample to 0' * bool(corpus.sample)}."
        self._review(fit, results["embedding_"], ArcShards.of(corpus.sample_links()), alone, longer)
        return results | {"corpus_summary_": summary, "epochs_": corpus.epochs, "sample_": corpus.sample}


def _ids_to_keep(fit: Fit) -> np.ndarray | None:
    return fit.refresh.old.nodes.array if fit.refresh and fit.refresh.keep_missing else None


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


def _summary(vocabulary: Vocabulary) -> dict[str, int]:
    return {
        "sequences": vocabulary.sequences,
        "tokens": vocabulary.all_tokens,
        "distinct_tokens": vocabulary.all_distinct,
        "tokens_kept": int(vocabulary.counts.sum()),
        "distinct_tokens_kept": int(np.count_nonzero(vocabulary.counts)),
    }
