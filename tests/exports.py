"""An embedding's blocks and parameters, set and seen through the documented Parquet formats."""

import json
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import neembed as ne


def as_if_fitted(embedding, parameters, blocks=1):
    """A copy that has these parameters, with its rows dealt to the blocks in turn."""
    header = {"format_version": 1, "package_version": "0.1.0", "parameters": parameters}
    with tempfile.TemporaryDirectory() as name:
        folder, parts = Path(name), []
        embedding.to_parquet(folder / "whole.parquet")
        table = pq.read_table(folder / "whole.parquet").replace_schema_metadata({"neembed": json.dumps(header)})
        for block in range(blocks):
            path = folder / f"part-{block:05}-0123456789ab.parquet"
            pq.write_table(rows := table.take(pa.array(range(block, len(table), blocks), pa.int64())), path)
            parts.append({"name": path.name, "rows": len(rows), "bytes": path.stat().st_size})
        manifest = {**header, "rows": len(table), "dim": embedding.dim, "parts": parts}
        (folder / "_manifest.json").write_text(json.dumps(manifest))
        return ne.read_embedding(folder)


def parameters_of(embedding):
    with tempfile.TemporaryDirectory() as folder:
        embedding.to_parquet(path := Path(folder, "vectors.parquet"))
        return json.loads(pq.read_schema(path).metadata[b"neembed"])["parameters"]
