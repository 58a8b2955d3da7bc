"""The examples in the docs run as they are written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import neembed as ne
from neembed.base.errors import closing_on_error
from neembed.cli import main
from neembed.table import Table

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(autouse=True)
def _beside_the_data(tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(ROOT / "data")
    monkeypatch.chdir(tmp_path)


def examples(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize("page", ["README.md", "docs/models.md", "docs/typed-graphs.md", "docs/recommending.md"])
def test_python_examples(page):
    names = {}
    exec("\n".join(examples(page, "python")), names)
    assert names["model"].embedding_.trained.mean() > 0.99  # two airports have arrivals only


def test_the_readme_shows_what_its_example_prints(capsys):
    exec(examples("README.md", "python")[0], {})
    assert capsys.readouterr().out == examples("README.md", "text")[0]


def test_the_example_of_a_table_operation():
    names = {"closing_on_error": closing_on_error, "np": np}
    exec(examples("docs/architecture.md", "python")[0], names)
    table = Table.of(np.ones((2, 1), np.float32), np.array([True, False]))
    assert names["doubled"](table).take(np.arange(2)).tolist() == [[2], [1]]


def test_the_examples_of_new_nodes():
    names = {}
    exec("\n".join(examples("docs/features-and-new-nodes.md", "python")), names)
    assert {"NEW", "NEXT"} < set(names["e"])
    assert names["table"].shape == (5366, 33)


@pytest.mark.parametrize("page", ["docs/command-line.md", "docs/recommending.md"])
def test_command_line_examples(page):
    commands = [shlex.split(line)[1:] for block in examples(page, "sh") for line in block.splitlines()]
    assert [CliRunner().invoke(main, command).exit_code for command in commands] == [0] * max(4, len(commands))


def test_the_examples_of_knowledge_graphs():
    names, page = {}, "docs/knowledge-graphs.md"
    exec("\n".join(examples(page, "python")), names)
    assert names["scores"]["mrr"] > names["scores"]["frequency_mrr"]
    commands = [shlex.split(line)[1:] for line in examples(page, "sh")[0].splitlines()]
    assert [CliRunner().invoke(main, command).exit_code for command in commands] == [0] * 4


def test_the_cluster_script(client):
    Path("train.py").write_text(examples("docs/clusters.md", "python")[0])
    subprocess.run([sys.executable, "train.py", client.scheduler.address], check=True)
    assert len(ne.read_embedding("flights-vectors")) == 305
