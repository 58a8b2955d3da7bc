"""Compiled code is reused until any kernel's source changes, and a bad cache costs only time."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from neembed.kernels import jit

HELPER = """
from kernels.jit import inlined

@inlined
def helper():
    return {}
"""
ENTRY = """
from kernels.helper import helper
from kernels.jit import kernel

@kernel
def entry(x):
    return helper() + x
"""


@pytest.fixture
def run(tmp_path):
    """In a new process, gives the kernel's result and the cache's hits."""
    package = tmp_path / "kernels"
    package.mkdir()
    shutil.copy(Path(jit.__file__), package)
    (package / "__init__.py").touch()
    (package / "entry.py").write_text(ENTRY)

    def run(constant=7, x=0, first="pass"):
        (package / "helper.py").write_text(HELPER.format(constant))
        program = f"from kernels.entry import entry; {first}; print(entry({x}), entry.stats.cache_hits.total())"
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-B", "-c", program], cwd=tmp_path, env=environment).split()

    return run


def test_a_change_to_an_inlined_helper_replaces_the_cached_kernel(run, tmp_path):
    assert run(7) == [b"7", b"0"]
    assert run(8) == [b"8", b"0"]
    assert run(8) == [b"8", b"1"]
    assert sorted(path.suffix for path in (tmp_path / "cache").glob("*/*")) == [".nbc", ".nbi"]


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_cache_that_is_full_or_damaged(run, tmp_path):
    assert run() == [b"7", b"0"]
    (index,), (code,) = (tmp_path / "cache").glob("*/*.nbi"), (tmp_path / "cache").glob("*/*.nbc")
    room = (index.stat().st_size + code.stat().st_size) // 2  # for the index alone
    index.write_bytes(b"")
    assert run(x=0.5, first=f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, ({room}, {room}))") == [b"7.5", b"0"]
    assert index.stat().st_size  # and for floats, it points to the code for integers
    assert run(x=0.5) == [b"7.5", b"0"]
    content = bytearray(code.read_bytes())
    content[len(content) // 4] ^= 1
    code.write_bytes(content)
    assert run(x=0.5) == [b"7.5", b"0"]
