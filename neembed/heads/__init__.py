"""Small models on top of an embedding, trained where its vectors are."""

from neembed.heads.clusterer import NodeClusterer
from neembed.heads.encoder import FeatureEncoder
from neembed.heads.supervised import NodeClassifier, NodeRegressor
from neembed.heads.vectors import NodeVectors

__all__ = ["FeatureEncoder", "NodeClassifier", "NodeClusterer", "NodeRegressor", "NodeVectors"]
