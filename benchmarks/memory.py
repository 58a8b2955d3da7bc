"""The peak memory of reading cnr2000 and fitting DeepWalk, by the number of walks.

python benchmarks/memory.py [NUM_WALKS ...]
"""

import sys

from harness import cpu_name, edges_path, run_measured

CODE = """
import neembed as ne
model = ne.DeepWalk(num_walks={num_walks}, threads=2).fit(ne.read_graph({path!r}))
print(2 * model.embedding_.vectors.nbytes)"""

if __name__ == "__main__":
    print(cpu_name())
    for num_walks in sys.argv[1:] or (1, 10):
        run = run_measured(CODE.format(num_walks=num_walks, path=str(edges_path("cnr2000"))))
        matrices, peak = int(run.stdout) / 1e6, run.peak_bytes / 1e6
        print(f"num_walks={num_walks}: peak {peak:.0f} MB, in {run.seconds:.0f} s", end="; ")
        print(f"twice the {matrices:.0f} MB of matrices plus 500 is {2 * matrices + 500:.0f}", flush=True)
