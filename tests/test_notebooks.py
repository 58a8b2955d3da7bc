"""The notebooks run in a real kernel, and their stored outputs are fit to read."""

import re
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parent.parent
each_notebook = pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def kinds(notebook):
    """For each cell, the formats of its views and pictures."""
    return [[sorted(output.data) for output in cell.outputs if "data" in output] for cell in code_cells(notebook)]


def printed(notebook, stream):
    return "".join(output.text for output in outputs(notebook) if output.get("name") == stream)


def verdicts(notebook):
    return re.findall(r"\b(?:True|False)\b", printed(notebook, "stdout"))


def execute(notebook, folder):
    return NotebookClient(notebook, timeout=200).execute(cwd=folder)


@pytest.fixture(autouse=True)
def _as_in_jupyter(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # on a busy machine, scikit-learn's threads spin for minutes
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))


@each_notebook
def test_it_runs_and_leaves_no_file(path, tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    (tmp_path / "notebooks").mkdir()
    files = set(tmp_path.rglob("*"))
    stored, fresh = nbformat.read(path, 4), execute(nbformat.read(path, 4), tmp_path / "notebooks")
    assert kinds(fresh) == kinds(stored)
    assert verdicts(fresh) == verdicts(stored)
    assert set(tmp_path.rglob("*")) == files


@each_notebook
def test_it_is_stored_after_one_clean_run(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    assert any("image/png" in output.get("data", {}) for output in outputs(notebook))
    assert not [output for output in outputs(notebook) if output.output_type == "error"]
    assert not printed(notebook, "stderr")
    texts = [
        printed(notebook, "stdout"),
        *(output.data["text/plain"] for output in outputs(notebook) if "data" in output),
    ]
    assert not re.findall(r"(?<![\w.])(?:/[\w.-]+){2,}|\b[A-Z]:\\", "\n".join(texts)), "a path of the author's machine"


def test_a_kernel_shows_progress_as_plain_text_and_not_as_a_warning(tmp_path):
    source = """
from neembed.base.progress import Monitor, shows_progress
monitor = Monitor("Fit", shows_progress("auto"), ())
monitor.advance(0.5)
monitor.note("A note.")
monitor.advance(1, loss=2)
monitor.close()
"""
    notebook = execute(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)]), tmp_path)
    assert {output.get("name") for output in outputs(notebook)} == {"stdout"}
    note, bar = (line.split("\r")[-1] for line in printed(notebook, "stdout").rstrip("\n").split("\n"))
    assert note.strip() == "A note."
    assert re.fullmatch(r"Fit 100%\|.{20,}\| .* loss 2\.000\s*", bar)
