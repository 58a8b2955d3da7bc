"""The result of training: look-up, neighbours and export.

Other packages open an `Embedding` with `contents_of`, and make one with `embedding_of`.
"""

from neembed.embedding.contents import Contents
from neembed.embedding.embedding import Embedding, contents_of, embedding_of
from neembed.embedding.exports import check_export
from neembed.embedding.reading import read_embedding

__all__ = ["Contents", "Embedding", "check_export", "contents_of", "embedding_of", "read_embedding"]
