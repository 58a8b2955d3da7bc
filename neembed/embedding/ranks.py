"""Filtered ranks: each answer's place among all the candidates that are not known answers of its query."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

Vectors = Callable[[np.ndarray], np.ndarray]  # the rows with these numbers

_ANSWERS_AT_ONCE = 2048
_CANDIDATES_AT_ONCE = 1024
_TIE = 1e-12  # BLAS rounds the products of equal vectors differently from place to place


class Ranks(NamedTuple):
    """An entry for each answer."""

    negatives: np.ndarray  # the candidates that it is ranked against
    above: np.ndarray  # the negatives that score higher
    ranks: np.ndarray  # from 1. A negative that ties ranks above the answer.


def rank_answers(
    queries: Vectors, candidates: Vectors, asked: np.ndarray, answers: np.ndarray, known: csr_array, among: np.ndarray
) -> Ranks:
    """Rank candidate `answers[i]` for query `asked[i]`, by the dot product in float64.

    queries: best at unit length, since ties are judged on that scale.
    known: a flag for each query and candidate that is no negative. It may hold the answers.
    among: the candidates, ascending, which include the answers.
    """
    known, counts = known[:, among], np.zeros((2, len(asked)), np.int64)
    places = among.searchsorted(answers)
    for first in range(0, len(asked), _ANSWERS_AT_ONCE):
        run = slice(first, first + _ANSWERS_AT_ONCE)
        distinct, owners = np.unique(asked[run], return_inverse=True)
        vectors, excluded = np.asarray(queries(distinct), np.float64), known[distinct].tocsc()
        wanted = np.einsum("ij,ij->i", vectors[owners], candidates(answers[run]))[:, None]
        for start in range(0, len(among), _CANDIDATES_AT_ONCE):
            stop = min(start + _CANDIDATES_AT_ONCE, len(among))
            scores = vectors @ candidates(among[start:stop]).T
            scores[excluded[:, start:stop].nonzero()] = -np.inf
            scores = scores[owners]
            here = np.flatnonzero((start <= places[run]) & (places[run] < stop))
            scores[here, places[run][here] - start] = -np.inf
            counts[0, run] += np.count_nonzero(scores > wanted + _TIE, axis=1)
            counts[1, run] += np.count_nonzero(scores >= wanted - _TIE, axis=1)
    return Ranks(len(among) - np.diff(known.indptr)[asked] - ~known[asked, places], counts[0], 1 + counts[1])
