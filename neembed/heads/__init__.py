"""Small models on top of an embedding, trained where its vectors are."""

from neembed.heads.clusterer import NodeClusterer
from neembed.heads.supervised import NodeClassifier, NodeRegressor

__all__ = ["NodeClassifier", "NodeClusterer", "NodeRegressor"]
