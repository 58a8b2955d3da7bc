"""Checkpoints of versions 1 and 2, read as the current one. Nothing else knows of them.

Such a run keeps its blocks and its place in the schedule, and goes on with today's corpus.
"""

from typing import Any

import numpy as np

START = "start"  # in place of a stage's number
_OLD_DEFAULTS = {"epochs": 5, "sample": 0.001}  # Word2Vec's, before they were "auto"
_PACKED_EPISODES = 3  # a run that packed its pairs had episodes for which there is no longer room


def migrated_manifest(content: dict[str, Any], wanted: dict[str, Any]) -> dict[str, Any]:
    """Where a default has changed since, the old one becomes the fit's choice. `wanted` has the call's parameters."""
    stored = content["parameters"]
    fixed = {name: it for name, it in _OLD_DEFAULTS.items() if (stored.get(name), wanted.get(name)) == (it, "auto")}
    parameters, choices = stored | dict.fromkeys(fixed, "auto"), fixed | {"foreign_init": False, "share_of_moves": 1}
    if "init" in stored and "init" in wanted and not stored["init"]["keep_missing"]:
        parameters["init"] = stored["init"] | {"keep_missing": wanted["init"]["keep_missing"]}
        choices["keep_missing"] = False
    stages = {number: _migrated_stage(dict(stage)) for number, stage in content["stages"].items()}
    if stored["model"] == wanted["model"] == "Recommender" and stages:  # it trained on walks, by another loss
        ids = content["data"][:64]  # the digest that a fingerprint starts with
        return {
            "parameters": wanted | {"dim": stored["dim"]},
            "choices": {},
            "data": ids,
            "stages": {START: stages["0"]},
        }
    return content | {"parameters": parameters, "choices": choices, "stages": stages}


def _migrated_stage(stage: dict[str, Any]) -> dict[str, Any]:
    """Its first `ramp` episodes grew in a straight line. Those done become one, and the rest are of one length."""
    ramp, done, episodes = stage.pop("ramp"), len(stage["history"]), stage["episodes"]
    behind, whole = (min(it, ramp) ** 2 + max(2 * ramp, 1) * max(it - ramp, 0) for it in (done, episodes))
    left = (episodes - done) * (_PACKED_EPISODES if stage.pop("packed", False) else 1)
    stage.pop("head_start", None)
    return stage | {"episodes": [1 + left, 1, behind * max(left, 1), whole - behind], "done": 1}


def migrated_arrays(arrays: dict[str, np.ndarray], rows: int = 0) -> dict[str, np.ndarray]:
    """Their blocks had no optimiser state, no flags for contexts, and no spare row after a tree's inner nodes."""
    if "rows" in arrays and "state" not in arrays:
        lacking = {name: [(0, rows - len(it)), (0, 0)][: it.ndim] for name, it in arrays.items()}
        return {name: np.pad(it, lacking[name]) for name, it in arrays.items()} | {"state": np.empty((rows, 0))}
    return {"shared" if name == "top_tree" else name: array for name, array in arrays.items()}
