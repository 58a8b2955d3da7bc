"""What the benchmarks share: the data's place, the machine's name, and runs in a fresh process."""

import importlib.util
import os
import platform
import re
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

ROOT = Path(__file__).resolve().parent.parent
# docs/benchmarks.md says what this folder holds.
SHARED = Path(os.environ.get("NEEMBED_BENCHMARK_FILES", ROOT.parent / "shared"))


class Measured(NamedTuple):
    seconds: float
    peak_bytes: int
    stdout: str


def cpu_name():
    info = Path("/proc/cpuinfo")
    if not info.exists():
        return platform.processor()
    text = info.read_text()
    name, family, model = (
        found[1] if (found := re.search(rf"^{field}\s*: (.*)$", text, re.MULTILINE)) else "?"
        for field in ("model name", "cpu family", "model")
    )
    vectors = "AVX-512" if "avx512f" in text else "AVX2" if "avx2" in text else platform.machine()
    return f"{name} (family {family}, model {model}, {vectors}), {os.cpu_count()} cores"


def run_measured(code, *, python=sys.executable, environment=None):
    """Run Python code in a fresh process, and measure its time and its peak resident memory."""
    # The child reports its own peak, since the one from wait4 starts at the parent's size.
    report = "\nprint(); print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    began = time.perf_counter()
    done = subprocess.run(
        [python, "-c", code + report],
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        env=os.environ | (environment or {}),
    )
    seconds = time.perf_counter() - began
    stdout, _, kibibytes = done.stdout.rstrip().rpartition("\n")
    return Measured(seconds, int(kibibytes) * 1024, stdout)


def timed(function, *arguments, **keywords):
    began = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - began


def edges_path(name):
    return SHARED / "data" / "graphs" / name / "edges.tsv.gz"


def labels_path(name):
    return edges_path(name).with_name("labels.tsv.gz")


@cache
def scorer():
    """The scoring module that the peers' figures came from, which shares no code with neembed."""
    spec = importlib.util.spec_from_file_location("score", SHARED / "tools" / "score.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.label_scores = threadpool_limits.wrap(1)(module.label_scores)  # on small products, BLAS's threads only spin
    return module
