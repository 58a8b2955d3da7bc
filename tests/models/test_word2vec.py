import dask
import dask.bag
import numpy as np
import pandas as pd
import pytest
from samples import bits, model_and_data, nearest_agree, topics

import neembed as ne


@pytest.mark.parametrize("loss", ["ns", "hs"])
@pytest.mark.parametrize("blocks", [1, 6])
def test_tokens_and_sequences_group_by_topic(loss, blocks):
    model = ne.Word2Vec(dim=32, loss=loss, blocks=blocks, sequence_vectors=True).fit(topics(2000))
    assert nearest_agree(model.embedding_.vectors, [token[0] for token in model.embedding_]) > 0.95
    assert model.sequence_embedding_.ids.tolist() == list(range(2000))
    assert nearest_agree(model.sequence_embedding_.vectors, np.arange(2000) // 1000) > 0.95


def test_any_container_or_partitioning_gives_the_same_bits():
    model, sequences = model_and_data("word2vec-sequences")
    sequences = [[], *sequences[:100], [], sequences[0] * 90, *sequences[100:], []]
    expected = bits(model.fit(sequences))

    def one_list_reused():
        buffer = []
        for sequence in sequences:
            buffer[:] = sequence
            yield buffer

    uneven = dask.bag.from_delayed(
        [dask.delayed(part, traverse=False) for part in ([], sequences[:1], sequences[1:], [])]
    )
    bags = [uneven, *(dask.bag.from_sequence(sequences, npartitions=count) for count in (1, 7, 60))]
    for data in (one_list_reused(), pd.Series(sequences), map(tuple, sequences), map(np.array, sequences), *bags):
        assert bits(model.fit(data)) == expected


def test_an_iterable_that_is_spooled_in_pieces_gives_the_bits_of_a_bag():
    sequences = np.random.default_rng(0).integers(50, size=(1100, 1000)).tolist()  # a piece holds 2**20 tokens
    model = ne.Word2Vec(dim=4, epochs=1, window=1, sample=0, negative=1, episode_size=10**6)
    halves = dask.bag.from_delayed([dask.delayed(half, traverse=False) for half in (sequences[:550], sequences[550:])])
    assert bits(model.fit(sequences)) == bits(model.fit(halves))


def test_a_bag_is_computed_once_and_its_spool_is_removed(tmp_path):
    read, spooled = [], []
    bag = dask.bag.from_sequence(topics(), npartitions=3).map(lambda sequence: read.append(1) or sequence)
    with dask.config.set({"temporary-directory": str(tmp_path)}):
        ne.Word2Vec(dim=4).fit(bag, callbacks=[lambda record: spooled.append(len(list(tmp_path.glob("*/*"))))])
        with pytest.raises(ZeroDivisionError):
            ne.Word2Vec(dim=4).fit(topics(), callbacks=[lambda record: 1 / 0])
    assert len(read) == 400
    assert set(spooled) == {bag.npartitions}
    assert not list(tmp_path.iterdir())


def test_min_count_and_the_summary():
    model = ne.Word2Vec(dim=4, min_count=2, sample=0).fit([[10, "rare", 9], ["9", 10, 10], []])
    assert model.embedding_.ids.tolist() == [9, 10]
    counts = {"sequences": 3, "tokens": 6, "distinct_tokens": 3, "tokens_kept": 5, "distinct_tokens_kept": 2}
    assert model.corpus_summary_ == counts
    assert model.set_params(min_count=1).fit([[10, "007", 9]]).embedding_.ids.tolist() == ["007", "10", "9"]


def test_a_very_long_sequence_trains_to_its_end():
    model = ne.Word2Vec(dim=4, window=1, epochs=1, sample=0).fit([list(range(100_000))])
    assert model.embedding_.trained.all()
    assert model.history_["pairs"].sum() == 2 * 99_999


def test_empty_sequences_keep_their_positions():
    model = ne.Word2Vec(dim=4, sample=0, sequence_vectors=True).fit([[], ["a", "b"], [], ["a"], []])
    assert model.sequence_embedding_.trained.tolist() == [False, True, False, True, False]
    assert not hasattr(model.set_params(sequence_vectors=False).fit([["a", "b"]]), "sequence_embedding_")


@pytest.mark.parametrize("loss", ["ns", "hs", "both"])
def test_a_vocabulary_of_one_token(loss):
    embedding = ne.Word2Vec(loss=loss, sample=0).fit([["a"] * 50]).embedding_
    assert embedding.ids.tolist() == ["a"]
    assert np.isfinite(embedding.vectors).all()


def test_codes_longer_than_64_bits():
    skewed = ne.Graph.from_edges([(0, leaf, 2.0**leaf) for leaf in range(1, 100)], directed=True)
    with pytest.warns(UserWarning, match="untrained"):
        model = ne.LINE(order=2, loss="hs", dim=8).fit(skewed)
    assert model.history_["loss"].iloc[-1] == pytest.approx(2 * np.log(2), abs=0.03)  # the entropy of 1/2, 1/4, ...


@pytest.mark.parametrize("as_bag", [False, True])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("a b c", "plain string.*[Ss]plit"),
        (["a", None], "None as token 1"),
        ([np.nan], "nan as token 0"),
        (None, "None, not a list"),
        ({"a"}, "set"),
        (["a", ["b"]], "token 1"),
        ([1.5], "1.5"),
        ([""], "''"),
    ],
)
def test_a_bad_sequence_is_named_by_its_position(as_bag, bad, message):
    sequences = [["a", "b"]] * 6 + [[], bad, ["c"], "later"]
    parts = [dask.delayed(lambda part=part: part)() for part in (sequences[:3], sequences[3:9], sequences[9:])]
    with pytest.raises(ne.InputError, match=f"position 7 .*{message}"):
        ne.Word2Vec().fit(dask.bag.from_delayed(parts) if as_bag else sequences)


@pytest.mark.parametrize(
    ("data", "parameters", "message"),
    [
        ([], {}, "no tokens"),
        ([[], []], {}, "no tokens"),
        ([["a"], ["b"]], {}, "no sequence has two tokens"),
        ([["a", "b"]], {"min_count": 2}, "min_count=2"),
        ([["a", "b"], ["a", "c"]], {"min_count": 2}, "two tokens left after min_count=2"),
        ([["a", "b"]], {"sample": 1e-12}, "subsampling"),
        ("corpus.txt", {}, "read_sequences"),
        (ne.Graph.from_edges([(0, 1)]), {}, "DeepWalk"),
        (pd.DataFrame({"tokens": [["a"]]}), {}, "column"),
    ],
)
@pytest.mark.filterwarnings("ignore:sample=")
def test_nothing_to_train(data, parameters, message):
    with pytest.raises(ne.InputError, match=message):
        ne.Word2Vec(**parameters).fit(data)


def test_many_short_sequences_of_few_tokens_stay_stable():
    sequences = np.random.default_rng(0).integers(50, size=(125_000, 8)).tolist()
    model = ne.Word2Vec(sequence_vectors=True).fit(sequences)
    assert np.abs(model.embedding_.vectors).max() < 1
    assert len(model.history_) <= 50


def baskets(items, groups, size, count=2000):
    """Nine in ten of a basket's items are from one group. Item i is in group i % groups."""
    random = np.random.default_rng(0)
    own = random.integers(groups, size=(count, 1)) + groups * random.integers(items // groups, size=(count, size))
    return np.where(random.random(own.shape) < 0.9, own, random.integers(items, size=own.shape)).tolist()


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("items", "groups", "size"), [(60, 6, 3), (500, 10, 4), (500, 50, 3)])
def test_the_defaults_find_the_groups_in_baskets(items, groups, size):
    embedding = ne.Word2Vec().fit(baskets(items, groups, size)).embedding_
    assert nearest_agree(embedding.vectors, embedding.ids % groups) > 0.97


@pytest.mark.filterwarnings("ignore:.*callback")
def test_the_defaults_for_text_are_those_of_word2vec():
    chances = 1 / np.arange(3, 5003)
    text = np.random.default_rng(0).choice(5000, (2000, 200), p=chances / chances.sum())
    model = ne.Word2Vec(dim=4).fit(text, callbacks=[lambda _: True])
    assert (model.epochs_, model.sample_) == (5, pytest.approx(0.001, rel=0.5))


def test_a_checkpoint_keeps_to_what_auto_chose(tmp_path, monkeypatch):
    data, model = baskets(60, 6, 3), ne.Word2Vec(dim=8)
    whole = ne.Word2Vec(dim=8).fit(data)
    model.fit(data, checkpoint=tmp_path, callbacks=[lambda record: record["episode"] == 20])
    monkeypatch.setattr("neembed.corpus.windows._EPOCHS", (1, 1))
    assert model.fit(data, checkpoint=tmp_path).epochs_ == whole.epochs_
    assert model.embedding_.vectors.tobytes() == whole.embedding_.vectors.tobytes()
