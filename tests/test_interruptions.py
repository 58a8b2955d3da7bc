"""At each step of a write, a kill, an error or a second writer leaves one whole result, or one that is refused."""

import errno
import itertools
import os
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from exports import as_if_fitted

import neembed as ne
from neembed.cli import main
from neembed.io.folders import Folder

VECTORS = [as_if_fitted(ne.Embedding(range(9), np.random.default_rng(n).random((9, 2))), {}, blocks=2) for n in (0, 1)]
FIT = "edges.csv --dim 4 --num-walks 1 --blocks 2"


def command(text):
    def run(n):
        result = CliRunner().invoke(main, f"{text} --seed {n} --overwrite".split(), catch_exceptions=False)
        if result.exit_code:
            raise ne.InputError(result.output)

    return run


JOBS = {
    "folder": (lambda n: VECTORS[n].to_parquet("out/v", overwrite=True), ["v"]),
    "neighbors": (lambda n: VECTORS[n].neighbors(output="out/v", overwrite=True), ["v"]),
    "split": (command("evaluate split edges.csv --train out/a.csv --held-out out/b.csv"), ["a.csv", "b.csv"]),
    "embed": (command(f"embed {FIT} --keep-context -o out/v"), ["v", "v-context"]),
    "save": (
        command("recommend edges.csv --dim 4 --epochs 1 --save out"),
        ["queries.parquet", "candidates.parquet"],
    ),
}
READERS = (
    lambda path: pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path),
    lambda path: duckdb.sql(f"from '{path}/*.parquet'").df(),
    lambda path: pl.read_parquet(f"{path}/*.parquet").to_pandas(),
    lambda path: ne.read_embedding(path).to_pandas(),
)


@pytest.fixture(autouse=True)
def _beside_a_graph(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("edges.csv").write_text("source,target\n" + "".join(f"{a},{b}\n" for a in range(12) for b in range(a)))
    os.mkdir("out")


def views(names):
    """What each reader that does not refuse the outputs makes of them."""
    seen = set()
    for read in READERS:
        with suppress(Exception):
            seen.add((read, *(read(Path("out", name)).to_csv() for name in names)))
    return seen


def before_each_change(patch, hook):
    def hooked(change, *arguments, **options):
        hook()
        return change(*arguments, **options)

    for name in ("replace", "rename", "link", "remove", "rmdir"):
        patch.setattr(os, name, partial(hooked, getattr(os, name)))


def old_and_new(job, names):
    job(1)
    new = views(names)
    job(0)
    old = views(names)
    assert new
    assert new.isdisjoint(old)
    return old, new


@pytest.mark.parametrize("has_old", [False, True])
@pytest.mark.parametrize(("job", "names"), JOBS.values(), ids=JOBS)
def test_what_a_kill_would_leave(job, names, has_old, monkeypatch):
    (old, new), seen = old_and_new(job, names), set()
    if not has_old:
        shutil.rmtree("out")
        os.mkdir("out")
    with monkeypatch.context() as patch:
        before_each_change(patch, lambda: seen.update(views(names)))
        job(1)
    assert seen - new == (old if has_old else set())
    assert views(names) == new


@pytest.mark.parametrize(("job", "names"), JOBS.values(), ids=JOBS)
def test_ctrl_c_leaves_a_result_that_all_can_read(job, names, monkeypatch):
    old, new = old_and_new(job, names)
    shutil.copytree("out", "old")
    for step in itertools.count():
        shutil.rmtree("out")
        shutil.copytree("old", "out")
        steps = itertools.count()

        def interrupt(step=step, steps=steps):
            if next(steps) == step:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch, suppress(KeyboardInterrupt, ne.InputError):
            before_each_change(patch, interrupt)
            job(1)
        assert views(names) in (old, new), step
        if next(steps) <= step:
            break


def test_what_a_kill_left_is_replaced_without_overwrite(monkeypatch):
    def copy_at_the_manifest(source, target, link=os.link):
        shutil.copytree("out/v", "out/killed")
        link(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "link", copy_at_the_manifest)
        VECTORS[0].to_parquet("out/v")
    assert not views(["killed"])
    VECTORS[1].to_parquet("out/killed")
    assert np.array_equal(np.stack(pd.read_parquet("out/killed").sort_values("id")["vector"]), VECTORS[1].vectors)
    assert len(os.listdir("out/killed")) == 3


def test_an_old_part_that_cannot_be_removed_is_not_read_with_the_new(monkeypatch):
    def remove(path, remove=os.remove):
        if Path(path).match("part-*"):
            raise PermissionError(errno.EPERM, "Not permitted")
        remove(path)

    VECTORS[0].to_parquet("out/v")
    monkeypatch.setattr(os, "remove", remove)
    with pytest.raises(ne.InputError, match="Cannot remove part-00000"):
        VECTORS[1].to_parquet("out/v", overwrite=True)
    assert [read for read, _ in views(["v"])] == [READERS[-1]]


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(("store", "stride"), [("disk", 1), ("ftp", 5)])
def test_a_second_writer_at_any_step(store, stride, overwrite, ftp_server, tmp_path, monkeypatch):
    url, root = ftp_server if store == "ftp" else (tmp_path, tmp_path)
    connect = Folder.connect
    for step in itertools.count(0, stride):
        name, steps, winners = f"raced-{overwrite}-{step}", itertools.count(), []

        def write(n, name=name, winners=winners):
            with suppress(ne.InputError):
                VECTORS[n].to_parquet(f"{url}/{name}", overwrite=overwrite)
                winners.append(n)

        def connect_after_a_rival(folder, step=step, steps=steps, write=write):
            if next(steps) == step:
                write(1)
            return connect(folder)

        if overwrite:
            ne.Embedding([1], [[1]]).to_parquet(root / name)
        with monkeypatch.context() as patch:
            patch.setattr(Folder, "connect", connect_after_a_rival)
            write(0)
        stored = ne.read_embedding(root / name).vectors
        assert any(np.array_equal(stored, VECTORS[n].vectors) for n in winners), step
        assert overwrite or len(winners) == 1, step
        assert np.array_equal(np.stack(pd.read_parquet(root / name).sort_values("id")["vector"]), stored), step
        if next(steps) <= step:
            break
