"""For knowledge.py, in the peers' environment: PyTorch-BigGraph with the settings that it ships for FB15k.

python knowledge_biggraph.py DATA_FOLDER SCRATCH_FOLDER [SECONDS]
"""

import gzip
import sys
from contextlib import redirect_stdout
from itertools import islice
from pathlib import Path
from time import perf_counter
from typing import get_args

import attr
from torchbiggraph import schema
from torchbiggraph.config import parse_config
from torchbiggraph.converters.import_from_tsv import convert_input_data
from torchbiggraph.eval import do_eval_and_report_stats
from torchbiggraph.examples.configs.fb15k_config import get_torchbiggraph_config
from torchbiggraph.filtered_eval import FilteredRankingEvaluator
from torchbiggraph.train import train_and_report_stats

PARTS = "train", "valid", "test"


def unpack_optional(kind):
    if type(None) not in get_args(kind):
        raise TypeError("Not an optional type")
    return get_args(kind)[0]


schema.unpack_optional = unpack_optional  # its own compares types by identity, which fails with today's PyTorch


def mrr(config):
    """By its own evaluator, which leaves out ties, and has untrained vectors for the entities that training lacks."""
    relations = [attr.evolve(it, all_negs=True) for it in config.relations]
    testing = attr.evolve(config, edge_paths=config.edge_paths[2:], relations=relations, num_uniform_negs=0)
    *_, (_, _, found) = do_eval_and_report_stats(
        testing, evaluator=FilteredRankingEvaluator(testing, config.edge_paths)
    )
    return found.metrics["mrr"]


def main(data, folder, most_seconds):
    paths = {"entity_path": str(folder), "checkpoint_path": str(folder / "model")}
    paths["edge_paths"] = [str(folder / part) for part in PARTS]
    config = parse_config(get_torchbiggraph_config() | paths | {"workers": 2})
    for file in (files := [folder / f"{part}.tsv" for part in PARTS]):
        file.write_bytes(gzip.decompress((data / f"{file.name}.gz").read_bytes()))
    with redirect_stdout(None):
        where = config.entities, config.relations, config.entity_path, config.edge_paths, files
        convert_input_data(*where, lhs_col=0, rhs_col=2, rel_col=1, dynamic_relations=True)
    training = attr.evolve(config, edge_paths=config.edge_paths[:1])
    seconds = []  # of each epoch. A call goes on from the last one's checkpoint, and takes long to start its workers.
    for limit in (0, most_seconds):
        epochs = min(len(seconds) + int((limit - sum(seconds)) / seconds[-1]), config.num_epochs) if limit else 2
        began = perf_counter()
        reports = train_and_report_stats(attr.evolve(training, num_epochs=epochs))
        for _ in islice(reports, len(seconds), None):  # it repeats the earlier ones' reports
            seconds.append(perf_counter() - began)
            began = perf_counter()
    print(f"  PyTorch-BigGraph, {len(seconds)} epochs in {sum(seconds):.0f} s: MRR {mrr(config):.4f}", flush=True)


if __name__ == "__main__":  # its workers import this file again
    main(Path(sys.argv[1]), Path(sys.argv[2]), float([*sys.argv, 600][3]))
