"""Parameters in, corpora and losses out."""

from neembed.models.complex import ComplEx
from neembed.models.line import LINE
from neembed.models.metapath2vec import MetaPath2Vec
from neembed.models.quickwalk import QuickWalk
from neembed.models.recommender import Recommender
from neembed.models.walks import DeepWalk, Node2Vec
from neembed.models.word2vec import Word2Vec

__all__ = ["LINE", "ComplEx", "DeepWalk", "MetaPath2Vec", "Node2Vec", "QuickWalk", "Recommender", "Word2Vec"]
