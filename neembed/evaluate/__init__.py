"""Scores that say how much an embedding knows about its nodes' labels and links."""

from neembed.evaluate.classification import node_classification
from neembed.evaluate.completion import triples
from neembed.evaluate.links import link_prediction
from neembed.evaluate.recommendations import ranking
from neembed.evaluate.splitting import split_by_time, split_edges

__all__ = ["link_prediction", "node_classification", "ranking", "split_by_time", "split_edges", "triples"]
