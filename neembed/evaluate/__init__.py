"""Scores that say how much an embedding knows about its nodes' labels and links."""

from neembed.evaluate.classification import node_classification
from neembed.evaluate.links import link_prediction
from neembed.evaluate.splitting import split_edges

__all__ = ["link_prediction", "node_classification", "split_edges"]
