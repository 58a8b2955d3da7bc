"""The manual's examples run as they are written, its links lead somewhere, and its reference is current."""

import re
import runpy
import shlex
from itertools import pairwise
from pathlib import Path

import pytest
from click.testing import CliRunner
from clusters import cluster_client
from distributed.cli import dask_scheduler, dask_worker

import neembed as ne
from neembed.cli import main

ROOT = Path(__file__).resolve().parent.parent
PAGES = sorted(path for pattern in ("*.md", "data/*.md", "docs/**/*.md") for path in ROOT.glob(pattern))
REFERENCE = runpy.run_path(str(ROOT / "scripts" / "make_reference.py"))
WRITTEN = [page for page in PAGES if page.parent != REFERENCE["FOLDER"]]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```\n", re.DOTALL | re.MULTILINE)
SCHEDULER = "tcp://127.0.0.1:8786"  # the manual's, for which the tests' own stands in
SERVERS = {"scheduler": dask_scheduler.main, "worker": dask_worker.main}


@pytest.fixture
def scheduler():
    """An address on loopback. The two workers are in this process, since starting others takes longer than the rest."""
    with cluster_client(2, processes=False, protocol="tcp", memory_limit=0) as client:
        yield client.scheduler.address


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


def read(path):
    return path.read_text(encoding="utf-8")


def examples(text):
    """Each one's language and code, and the text block right below it, if there is one."""
    for block, below in pairwise([*BLOCK.finditer(text), None]):
        assert block[1] in ("python", "sh", "text"), f"This block would not be run:\n{block[0]}"
        is_output = below and below[1] == "text" and not text[block.end() : below.start()].strip()
        if block[1] != "text":
            yield block[1], block[2], below[2] if is_output else None


def run_command(line):
    """What it prints. Those that install are left to CI, and those that start servers are only parsed."""
    printed = ""
    for command in line.split(" && "):
        program, *arguments = shlex.split(command.removesuffix(" &"))
        if program in ("neembed", ".venv/bin/neembed"):
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert result.exit_code == 0, f"{command}\n{result.output}"
            printed += result.stdout
        elif program == "dask":
            parsed = SERVERS[arguments[0]].make_context("dask", arguments[1:])
            assert not parsed.params["preload_argv"], f"Dask does not know all the flags of {command}"
        else:
            assert f"({line})" in read(ROOT / ".ci" / "run"), f"Nothing runs {command}"
    return printed


@each([page for page in WRITTEN if "```" in read(page)])
@pytest.mark.filterwarnings("error::UserWarning")
def test_the_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys, request):
    (tmp_path / "data").symlink_to(ROOT / "data")
    monkeypatch.chdir(tmp_path)
    text, names = read(page), {}
    if SCHEDULER in text:
        text = text.replace(SCHEDULER, request.getfixturevalue("scheduler"))
    for language, code, shown in examples(text):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            assert capsys.readouterr().out == (shown or ""), code
        else:
            printed = "".join(map(run_command, code.splitlines()))
            assert shown in (None, printed), f"{code}prints\n{printed}"


def anchors(page):
    """As GitHub makes them."""
    titles = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", read(page)))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each([*PAGES, *sorted(ROOT.glob("notebooks/*.ipynb"))])
def test_links_lead_to_files_and_headings(page):
    def is_sound(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", BLOCK.sub("", read(page)))
    assert [link for link in links if not is_sound(link)] == []


def test_the_source_names_only_pages_that_exist():
    sources = [path for folder in ("neembed", "benchmarks") for path in ROOT.glob(f"{folder}/**/*.py")]
    named = {name for path in sources for name in re.findall(r"docs/[\w/-]+\.md", read(path))}
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_reference_is_current():
    stale = [path.name for path, text in REFERENCE["pages"]().items() if read(path) != text]
    assert not stale, "Run python scripts/make_reference.py"


def test_the_reference_refuses_a_public_name_with_no_docstring(monkeypatch):
    monkeypatch.setattr(ne.Embedding.pull, "__doc__", None)
    with pytest.raises(ValueError, match=r"Embedding\.pull has no docstring"):
        REFERENCE["pages"]()


def test_each_command_has_its_own_help():
    contexts = REFERENCE["commands"](main.make_context("neembed", ["info"]))
    texts = [context.command.help for context in contexts]
    assert len(set(texts)) == len(texts) > 15


def test_the_reference_names_every_argument():
    assert "`neembed evaluate ranking [OPTIONS] MODEL TRAIN HELD_OUT`" in read(REFERENCE["FOLDER"] / "commands.md")
