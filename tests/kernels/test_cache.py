"""Compiled code is reused until any kernel's source changes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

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
def entry():
    return helper()
"""


def test_a_change_to_an_inlined_helper_replaces_the_cached_kernel(tmp_path):
    package = tmp_path / "kernels"
    package.mkdir()
    shutil.copy(Path(jit.__file__), package)
    (package / "__init__.py").touch()
    (package / "entry.py").write_text(ENTRY)

    def result_and_cache_hits(constant):
        (package / "helper.py").write_text(HELPER.format(constant))
        program = "from kernels.entry import entry; print(entry(), entry.stats.cache_hits.total())"
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-B", "-c", program], cwd=tmp_path, env=environment).split()

    assert result_and_cache_hits(7) == [b"7", b"0"]
    assert result_and_cache_hits(8) == [b"8", b"0"]
    assert result_and_cache_hits(8) == [b"8", b"1"]
    assert sorted(path.suffix for path in (tmp_path / "cache").glob("*/*")) == [".nbc", ".nbi"]
