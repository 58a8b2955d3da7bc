"""The result of training: look-up, neighbours and export."""

from neembed.embedding.embedding import Embedding
from neembed.embedding.exports import check_export
from neembed.embedding.reading import read_embedding

__all__ = ["Embedding", "check_export", "read_embedding"]
