"""Logistic regression's step on each of a batch's dot products, and the tally of their loss."""

import math

import numpy as np

from neembed.kernels.jit import inlined
from neembed.kernels.tiles import LANES, Tile, any_above, clamp, exponent, fma, load, mantissa, splat, store

SCORE_LIMIT = 8.0
WILD_SCORE = 4 * SCORE_LIMIT  # the gradient has all but vanished long before, so it is a sign of overshooting

# A tally's rows. The product of all the likelihoods is kept as mantissas and exponents, which needs no logarithm.
_MANTISSAS, _EXPONENTS, _SQUARES, TALLY_SIZE = 0, LANES, 2 * LANES, 3 * LANES
_MAX_SANE_SCORE = 300.0  # the root mean square of a sound run's is under 10
_MIN_TERMS = 100_000  # a few wild scores are no divergence: clipping mends them


@inlined
def clear_tally(tally: np.ndarray) -> None:
    store(tally, _MANTISSAS, splat(1))
    store(tally, _EXPONENTS, splat(0))
    store(tally, _SQUARES, splat(0))


@inlined
def loss_of(tally: np.ndarray, terms: int) -> float:
    """The loss of about so many scores, or infinity if they have grown without bound."""
    loss = squares = 0.0
    for lane in range(LANES):
        loss -= math.log(np.float64(tally[_MANTISSAS + lane])) + tally[_EXPONENTS + lane] * math.log(2)
        squares += tally[_SQUARES + lane]
    return loss if squares < max(terms, _MIN_TERMS) * _MAX_SANE_SCORE**2 else np.inf


@inlined
def scores_to_steps(scores: np.ndarray, signs: np.ndarray, count: int, rates: Tile, tally: np.ndarray) -> bool:
    """Turn each score into rate * (label - sigmoid(score)). A sign is 1 for label 1, -1 for label 0, 0 to skip.

    Returns whether any score was wild.
    """
    product, exponents, squares = load(tally, _MANTISSAS), load(tally, _EXPONENTS), load(tally, _SQUARES)
    wild = False
    for at in range(0, count, LANES):
        sign = load(signs, at)
        margin = load(scores, at) * sign
        squares = fma(margin, margin, squares)
        wild |= any_above(margin * margin, splat(WILD_SCORE**2))

        # sigmoid(-x) = 1/2 - tanh(x/2)/2, with tanh from seven terms of Lambert's continued fraction: within 1e-5.
        x = clamp(margin, splat(-SCORE_LIMIT), splat(SCORE_LIMIT))
        xx = x * x
        above = fma(fma(xx + splat(1512), xx, splat(277200)), xx, splat(8648640))
        under = fma(fma(fma(xx, splat(112), splat(50400)), xx, splat(3991680)), xx, splat(34594560))
        error = (splat(0.5) - x * above / under) * sign
        store(scores, at, error * rates)

        product = product * (splat(1) - error * sign)
        product, exponents = mantissa(product), exponents + exponent(product)
    store(tally, _MANTISSAS, product)
    store(tally, _EXPONENTS, exponents)
    store(tally, _SQUARES, squares)
    return wild
