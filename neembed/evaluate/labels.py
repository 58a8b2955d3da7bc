"""Join a user's labels to an embedding's nodes."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from neembed.base.errors import InputError, warn
from neembed.base.ids import as_ids, refuse_row_numbers, to_numpy
from neembed.base.pieces import first_ids
from neembed.embedding import Contents
from neembed.embedding.index import is_collection, listed_for, refuse_near_misses
from neembed.graph.nodes import NodeIndex


class Labelled(NamedTuple):
    """Nodes and labels are in the order of their spellings, so neither the input's order nor its types matter."""

    rows: np.ndarray  # positions in the embedding
    names: list[str]
    table: csr_array  # bool, nodes by labels


def match_labels(e: Contents, labels: Any) -> Labelled:
    """Nodes without a label are left out. Labels without a node are left out too, with a warning."""
    ids, names = _flatten(e.nodes, labels)
    index = e.nodes.lookup
    found = index.find(ids) >= 0
    if not found.all():
        strangers = pd.unique(ids[~found])
        if not found.any():
            raise InputError(
                f"No labelled id is in the embedding. The labels have ids such as {first_ids(strangers)}, and the "
                f"embedding has {first_ids(e.nodes.ids)}. Key the labels by node id, written the same way."
            )
        refuse_near_misses(index, as_ids(strangers, what="the ids of the labels"), "The labels have")
        warn(
            f"Left out {len(strangers):,} of {len(pd.unique(ids)):,} labelled ids that match no node of the "
            f"embedding, such as {first_ids(strangers)}."
        )
    nodes, node_ids = pd.factorize(ids[found], sort=True)
    columns, label_names = pd.factorize(names[found], sort=True)
    table = csr_array((np.ones(len(nodes), bool), (nodes, columns)))
    return Labelled(index.find(node_ids), label_names.tolist(), table)


def _flatten(nodes: NodeIndex, labels: Any) -> tuple[np.ndarray, np.ndarray]:
    """The spellings of an id and a label, for each label of each node."""
    if not isinstance(labels, Mapping | pd.Series):
        way_out = "frame.set_index('id')['label']" if isinstance(labels, pd.DataFrame) else "dict(zip(ids, labels))"
        raise InputError(
            f"labels must be a mapping or a Series from ids to labels, not this {type(labels).__name__}. "
            f"Make one as in {way_out}."
        )
    if isinstance(labels, pd.Series):
        refuse_row_numbers(labels.index, "The labels' index")
        labels = labels.set_axis(listed_for(nodes, labels.index, "the ids of the labels"))
    keys, owners, names = [], [], []
    for position, (id, value) in enumerate(labels.items()):
        keys.append(id)
        for label in value if is_collection(value) else [value]:
            if is_collection(label) or isinstance(value, Mapping):
                raise InputError(f"The label of {id!r} is {value!r:.60}. Give one label, or a flat list of labels.")
            if name := _spell(label):
                if not name.isascii() and re.search("[\ud800-\udfff]", name):
                    raise InputError(f"The label of {id!r}, {name!r:.60}, is not valid Unicode. Mend it.")
                owners.append(position)
                names.append(name)
    if not names:
        raise InputError("labels is empty, or all its labels are missing. Give some nodes a label.")
    ids = to_numpy(as_ids(keys, what="the ids of the labels", id_type="string"))
    return ids[owners], np.array(names, object)


def _spell(label: Any) -> str:
    """Empty for a missing label."""
    if isinstance(label, str):
        return label
    if pd.isna(label):
        return ""
    is_whole = isinstance(label, float | np.floating) and float(label).is_integer()  # a column of integers with a gap
    return str(int(label) if is_whole else label)
