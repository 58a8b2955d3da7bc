import errno
import hashlib
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from samples import MODEL_NAMES, bits, communities, model_and_data, topics

import neembed as ne
from neembed.io.folders import Folder
from neembed.training.checkpoint import Checkpoint


class Crash(Exception):
    pass


def crash_after(episodes):
    seen = []

    def callback(record):
        seen.append(record)
        if len(seen) == episodes:
            raise Crash

    return callback


@pytest.fixture
def saved(tmp_path):
    model, graph = model_and_data("deepwalk")
    with pytest.raises(Crash):
        model.fit(graph, checkpoint=tmp_path, checkpoint_every=0, callbacks=[crash_after(2)])
    return model, graph


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_a_fit_resumed_after_every_episode_has_the_bits_of_an_undisturbed_one(name, tmp_path):
    model, data = model_and_data(name)
    expected = bits(model.fit(data))
    for _ in range(len(model.history_)):
        with pytest.raises(Crash):
            model.fit(data, checkpoint=tmp_path, checkpoint_every=0, callbacks=[crash_after(1)])
    assert bits(model.set_params(threads=3).fit(data, checkpoint=tmp_path, callbacks=[crash_after(1)])) == expected
    assert len(list(tmp_path.glob("snapshot-*"))) == 1 + (name == "line-both")


def test_a_fit_that_a_callback_stopped_goes_on(tmp_path):
    model, graph = model_and_data("line-both")
    assert len(model.fit(graph, checkpoint=tmp_path, callbacks=[lambda record: True]).history_) == 1
    assert bits(model.fit(graph, checkpoint=tmp_path)) == bits(model.fit(graph))


def test_a_release_that_picks_more_edge_samples_finishes_the_same_episodes(tmp_path):
    graph = model_and_data("line-both")[1]
    model = ne.LINE(order=1, dim=8, edge_samples=100_000)
    before = model.fit(graph).history_
    with pytest.raises(Crash):
        model.fit(graph, checkpoint=tmp_path, checkpoint_every=0, callbacks=[crash_after(2)])
    manifest = json.loads((tmp_path / "checkpoint.json").read_text())
    manifest["parameters"]["edge_samples"] = None  # as if that had been the default
    content = json.dumps({key: manifest[key] for key in ("parameters", "choices", "data", "stages")}, sort_keys=True)
    manifest["sha256"] = hashlib.sha256(content.encode()).hexdigest()
    (tmp_path / "checkpoint.json").write_text(json.dumps(manifest))
    after = model.set_params(edge_samples=None).fit(graph, checkpoint=tmp_path).history_
    growth = model.fit(graph).history_["pairs"].sum() / 100_000
    assert growth > 4
    assert after["learning_rate"].tolist() == before["learning_rate"].tolist()
    assert after["loss"][:2].tolist() == before["loss"][:2].tolist()
    assert after["pairs"][2:].sum() == pytest.approx(growth * before["pairs"][2:].sum(), rel=0.01)


def test_other_parameters(saved, tmp_path):
    model, graph = saved
    with pytest.raises(ne.InputError, match="seed was 0 and is now 1; window was 4 and is now 3"):
        model.set_params(window=3, seed=1).fit(graph, checkpoint=tmp_path)
    with pytest.raises(ne.InputError, match="model was 'DeepWalk' and is now 'LINE'"):
        ne.LINE().fit(graph, checkpoint=tmp_path)


@pytest.mark.parametrize("change", [lambda a, b, w: (a, b, w + (a == 7)), lambda a, b, w: (a + 1, b + 1, w)])
def test_another_graph(saved, tmp_path, change):
    with pytest.raises(ne.InputError, match="other data"):
        saved[0].fit(ne.Graph.from_edges([change(*edge) for edge in communities(weighted=True)]), checkpoint=tmp_path)


def test_the_same_tokens_in_another_order_or_other_sequences(tmp_path):
    model, sequences = ne.Word2Vec(dim=4, epochs=1, episode_size=10**6), topics()
    model.fit(sequences, checkpoint=tmp_path)
    for other in (sequences[::-1], [sequences[0] + sequences[1], [], *sequences[2:]]):
        with pytest.raises(ne.InputError, match="other data"):
            model.fit(other, checkpoint=tmp_path)


def test_another_init(tmp_path):
    model, graph = model_and_data("deepwalk")
    old = model.fit(graph).embedding_
    expected = bits(model.fit(graph, init=old))
    with pytest.raises(Crash):
        model.fit(graph, init=old, checkpoint=tmp_path, checkpoint_every=0, callbacks=[crash_after(2)])
    with pytest.raises(ne.InputError, match="vectors of init"):
        model.fit(graph, init=ne.Embedding(old.ids, old.vectors + 1), checkpoint=tmp_path)
    assert bits(model.fit(graph, init=old, checkpoint=tmp_path)) == expected


@pytest.mark.parametrize("name", ["checkpoint.json", "tables.npz", "inputs-0.npz", "outputs-4.npz"])
@pytest.mark.parametrize("harm", ["cut short", "damaged"])
def test_a_harmed_file(saved, tmp_path, name, harm):
    (path,) = tmp_path.rglob(name)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content[:-20] if harm == "cut short" else content)
    with pytest.raises(ne.InputError, match=f"{name} is .*{harm}"):
        saved[0].fit(saved[1], checkpoint=tmp_path)


def test_a_missing_file(saved, tmp_path):
    next(tmp_path.rglob("inputs-2.npz")).unlink()
    with pytest.raises(ne.InputError, match=r"inputs-2\.npz is missing"):
        saved[0].fit(saved[1], checkpoint=tmp_path)


def test_a_missing_manifest_is_no_reason_to_start_again(saved, tmp_path):
    (tmp_path / "checkpoint.json").unlink()
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(ne.InputError, match=r"holds snapshot-\w+, but its checkpoint\.json is missing"):
        saved[0].fit(saved[1], checkpoint=tmp_path)
    assert sorted(tmp_path.rglob("*")) == before


def test_a_kill_at_any_point_of_the_first_save_is_no_obstacle(tmp_path, monkeypatch):
    (model, graph), replace, remains = model_and_data("deepwalk"), os.replace, []

    def copy_what_a_kill_would_leave(source, target):
        if Path(target).is_relative_to(tmp_path / "run"):
            remains.append(shutil.copytree(tmp_path / "run", tmp_path / str(len(remains))))
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", copy_what_a_kill_would_leave)
        expected = bits(model.set_params(blocks=1).fit(graph, checkpoint=tmp_path / "run"))
    assert len(list(remains[-1].glob("snapshot-*/*.npz"))) == 3
    ne.DeepWalk(dim=2, num_walks=1).fit(graph, checkpoint=shutil.copytree(remains[-1], tmp_path / "another fit"))
    for folder in remains:
        assert bits(model.fit(graph, checkpoint=folder)) == expected
        assert len(os.listdir(folder)) == 2


def test_a_newer_format(saved, tmp_path):
    (tmp_path / "checkpoint.json").write_text(json.dumps({"format_version": 4, "package_version": "9.0"}))
    with pytest.raises(ne.InputError, match="Upgrade neembed"):
        saved[0].fit(saved[1], checkpoint=tmp_path)


@pytest.mark.parametrize("last_straw", ["outputs-1.npz", "checkpoint.json"])
def test_a_full_disk_loses_no_earlier_checkpoint(saved, tmp_path, monkeypatch, last_straw):
    (model, graph), replace = saved, os.replace

    def replace_until_full(source, target):
        if str(target).endswith(last_straw):
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace_until_full)
        with pytest.warns(UserWarning, match="could not be saved.*No space") as told:
            despite = bits(model.fit(graph, checkpoint=tmp_path, checkpoint_every=0))
    seen = []
    assert bits(model.fit(graph, checkpoint=tmp_path, callbacks=[seen.append])) == bits(model.fit(graph)) == despite
    assert (sum("No space" in str(it.message) for it in told), seen[0]["episode"]) == (2, 2)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("full", [range(1, 9), range(1, 4), range(1, 2), range(5, 9)])
def test_a_disk_that_is_full_for_some_episodes_of_two_stages(tmp_path, monkeypatch, full):
    (model, graph), replace, seen = model_and_data("line-both"), os.replace, []
    expected = bits(model.fit(graph))
    assert len(model.history_) == 6

    def replace_unless_full(source, target):
        if len(seen) in full:
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_unless_full)
    with pytest.warns(UserWarning, match="No space"):
        assert bits(model.fit(graph, checkpoint=tmp_path, checkpoint_every=0, callbacks=[seen.append])) == expected
    monkeypatch.setattr(os, "replace", replace)
    assert bits(model.fit(graph, checkpoint=tmp_path)) == expected


def test_a_disk_with_no_room_even_for_an_empty_file(tmp_path, monkeypatch):
    (model, graph), real, seen = model_and_data("deepwalk"), open, []
    expected = bits(model.fit(graph))

    def open_unless_full(path, *arguments, **options):
        if seen and str(path).startswith(str(tmp_path)) and not os.path.exists(path):
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(path, *arguments, **options)

    monkeypatch.setattr("builtins.open", open_unless_full)
    with pytest.warns(UserWarning, match="No space"):
        assert bits(model.fit(graph, checkpoint=tmp_path, callbacks=[seen.append])) == expected


def test_other_files_in_the_folder_stay(tmp_path):
    (tmp_path / "snapshot-of-mine").write_text("mine")
    model, graph = model_and_data("deepwalk")
    model.fit(graph, checkpoint=tmp_path, checkpoint_every=0)
    assert (tmp_path / "snapshot-of-mine").read_text() == "mine"
    with pytest.raises(ne.InputError, match="Cannot write"):
        model.fit(graph, checkpoint=tmp_path / "snapshot-of-mine")


def test_a_checkpoint_of_format_version_1_still_opens(tmp_path):
    """The folder was written after two of this fit's five episodes. Never write it again."""
    shutil.copytree(Path(__file__).with_name("checkpoint_version_1"), tmp_path / "saved")
    graph, seen = ne.Graph.from_edges(communities(count=2, size=6)), []
    model = ne.DeepWalk(dim=4, loss="both", blocks=2, walk_length=20, window=3, episode_size=2200)
    model.fit(graph, checkpoint=tmp_path / "saved", callbacks=[seen.append])
    stored = json.loads(Path(__file__).with_name("checkpoint_version_1").joinpath("checkpoint.json").read_text())
    assert [record["episode"] for record in seen] == [2, 3, 4]
    assert model.history_["loss"][:2].tolist() == [record["loss"] for record in stored["stages"]["0"]["history"]]
    assert np.all(np.diff(model.history_["loss"][:3]) < 0)


def test_a_second_fit_on_the_folder_stops_the_first_and_keeps_its_checkpoint(tmp_path):
    (first, graph), (second, _) = model_and_data("deepwalk"), model_and_data("deepwalk")
    with pytest.raises(ne.InputError, match="Another fit"):
        first.fit(
            graph, checkpoint=tmp_path, checkpoint_every=0, callbacks=[lambda _: second.fit(graph, checkpoint=tmp_path)]
        )
    assert bits(first.fit(graph, checkpoint=tmp_path)) == bits(second)


def test_a_fit_that_saves_while_another_does_leaves_a_whole_checkpoint(saved, tmp_path, monkeypatch):
    """Both go on from one manifest. The second must not tidy away the files that the first is writing."""
    (model, graph), replace = saved, os.replace
    second = Checkpoint(Folder(tmp_path), 0, json.loads((tmp_path / "checkpoint.json").read_text())["parameters"])
    outcomes, state = [], second.state_of(0)

    def let_the_second_try(source, target):
        if str(target).endswith("inputs-3.npz") and not outcomes:
            with pytest.raises(ne.InputError) as outcome:
                second.try_to_save(0, None, state, "")
            outcomes.append(outcome)
        replace(source, target)

    monkeypatch.setattr(os, "replace", let_the_second_try)
    with pytest.raises(Crash):
        model.fit(graph, checkpoint=tmp_path, checkpoint_every=0, callbacks=[crash_after(1)])
    assert outcomes[0].match("Another fit")
    assert bits(model.fit(graph, checkpoint=tmp_path)) == bits(model.fit(graph))


def test_a_manifest_that_lands_and_yet_raises_is_not_taken_for_another_fits(saved, tmp_path, monkeypatch):
    (model, graph), replace, seen = saved, os.replace, []

    def time_out(source, target):
        replace(source, target)
        if str(target).endswith("checkpoint.json") and len(seen) == 1:
            raise TimeoutError("no answer")

    monkeypatch.setattr(os, "replace", time_out)
    with pytest.warns(UserWarning, match="could not be saved"):
        expected = bits(model.fit(graph, checkpoint=tmp_path, checkpoint_every=0, callbacks=[seen.append]))
    assert bits(model.fit(graph, checkpoint=tmp_path)) == expected == bits(model.fit(graph))
