"""Everything that decides a run's bits. It is made once, from the data and the parameters alone."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from neembed.corpus.base import Corpus, Grid, Layout, units_before
from neembed.corpus.packing import packed_bytes
from neembed.kernels.alias import alias_tables
from neembed.kernels.huffman import huffman_tree
from neembed.kernels.tiles import padded
from neembed.runtime import Footprint
from neembed.table import slice_of
from neembed.training.schedule import INPUTS, OUTPUTS, BlockName, Schedule, ring, tournament
from neembed.training.warm_start import FrozenRows, WarmStart

MAX_BLOCKS = 1024
_MAX_DEFAULT_BLOCKS = 256
_SMALL_MODEL_BYTES = 64 * 2**20
_MAX_PLAIN_EPISODES = 24  # of a large model. Packing takes time, and would spare a shorter run few of them.
# While the vectors first part, long visits to one block at a time do a sparse graph lasting harm. Later ones do none.
_SMALL_MODEL_RAMP, _PACKED_RAMP = 24, 8


@dataclass(frozen=True)
class Settings:
    width: int  # of the vectors being trained
    negative: int  # 0 without negative sampling
    ns_exponent: float
    softmax: bool
    one_matrix: bool
    learning_rate: float
    seed: int
    blocks: int | None
    episode_size: int | None
    short_episodes: bool = True  # for a small model. They cost time, and gain nothing if `refine` follows.

    @property
    def row_bytes(self) -> int:
        return 4 * padded(self.width)

    @property
    def output_rows_per_token(self) -> int:
        return 0 if self.one_matrix else bool(self.negative) + self.softmax


class Tree(NamedTuple):
    links: np.ndarray
    depth: int


@dataclass(frozen=True)
class Plan:
    settings: Settings
    grid: Grid
    noise_tables: np.ndarray | None  # in the order of `Layout.by_block`
    trees: list[Tree]  # one for each block, with hierarchical softmax
    top_tree: Tree | None  # over the blocks, if there are several
    frozen: FrozenRows | None  # with a warm start, in the order of `Layout.by_block`

    def schedule(self) -> Schedule:
        return _schedule(self.settings, self.grid.layout.blocks)

    def partitions_of(self, shard: int, shards: int) -> range:
        return slice_of(self.grid.layout.blocks, shard, shards)

    def blocks_at(self, partitions: range) -> list[BlockName]:
        matrices = (INPUTS,) if self.settings.one_matrix else (INPUTS, OUTPUTS)
        return [BlockName(matrix, partition) for matrix in matrices for partition in partitions]

    def rows_in(self, name: BlockName) -> int:
        """An output block has the context vectors first, if there are any, and then its tree's inner nodes."""
        if name.matrix == INPUTS:
            return self.grid.layout.input_rows(name.number)
        return int(self.grid.layout.sizes[name.number]) * self.settings.output_rows_per_token - self.settings.softmax

    def positions_in(self, name: BlockName) -> np.ndarray:
        """Of the block's rows in their table, where the tokens come first, and then the sequences or inner nodes."""
        layout, tokens = self.grid.layout, len(self.grid.layout.codes)
        own = layout.members(name.number)[0]
        if name.matrix == INPUTS:
            return np.concatenate([own, tokens + layout.members(name.number, sequences=True)[0]]).astype(np.uint32)
        inner = layout.offsets[name.number] - name.number + np.arange((len(own) - 1) * self.settings.softmax)
        return np.concatenate([own, tokens + inner] if self.settings.negative else [inner]).astype(np.uint32)

    def bytes_at(self, partitions: range) -> int:
        return sum(map(self.rows_in, self.blocks_at(partitions))) * self.settings.row_bytes

    def rate_at(self, share_done: float) -> float:
        return self.settings.learning_rate * (self.frozen.rate_factor(share_done) if self.frozen else 1 - share_done)

    def frozen_rows(self, name: BlockName, share_done: float) -> np.ndarray | None:
        """Flags for the block's first rows, true for those that must not move. Usually there are none."""
        if self.frozen is None or name.matrix != INPUTS:
            return None
        return self.frozen.at(share_done)[slice(*self.grid.layout.offsets[name.number : name.number + 2])]


class Size(NamedTuple):
    """The shape of a run and its bytes, which are known before anything large is made."""

    blocks: int
    episodes: int
    model_bytes: int
    episode_bytes: int  # of its pairs, which are divided among the shards
    shared_bytes: int  # what every shard holds in full: the graph, the tables and an episode's tokens
    ramp: int = 0
    packed: bool = False
    is_drawn: bool = False  # so that the bag holds the pairs themselves, and not tokens

    def footprint(self, rows_bytes: int = 0) -> Footprint:
        """`rows_bytes` is the most that the tables take at once, if that is more than the model."""
        rows, in_transit = max(self.model_bytes, rows_bytes), 2 * self.model_bytes // self.blocks
        ahead = self.episode_bytes // (1 if self.is_drawn else 4)  # the next tokens are shared bytes: this is a margin
        return Footprint(self.blocks, rows, self.episode_bytes, self.shared_bytes, in_transit, ahead)


class GridSpec(NamedTuple):
    """The choices and tables that a plan follows from, which another release or CPU might make otherwise."""

    blocks: int
    episodes: int
    ramp: int
    rounds: int
    counts: np.ndarray
    context_counts: np.ndarray
    noise: np.ndarray
    packed: bool
    head_start: bool = False


def default_blocks(tokens: int) -> int:
    """More blocks let more threads work but cost a little quality: 1 for a toy, 8 for 10,000, 64 for a million."""
    wanted = min(math.sqrt(tokens) / 12, tokens**0.4 / 4)  # the second keeps a large model's cells long
    return min(2 ** max(0, round(math.log2(wanted))), _MAX_DEFAULT_BLOCKS)


def min_size(settings: Settings, tokens: int, sequences: int = 0) -> Size:
    """The part that is known before the corpus is counted."""
    blocks = min(settings.blocks or default_blocks(tokens + sequences), tokens)
    model = (tokens * (1 + settings.output_rows_per_token) + sequences) * settings.row_bytes
    return Size(blocks, 1, model, 0, tokens * (24 + 8 * settings.softmax))


def size_of(corpus: Corpus, settings: Settings, saved: GridSpec | None = None) -> Size:
    """A run that goes on from a checkpoint keeps its `saved` shape, which another release may have chosen."""
    tokens, rows = len(corpus.counts), len(corpus.counts) + corpus.num_sequences
    least = min_size(settings, tokens, corpus.num_sequences)
    blocks, model = least.blocks, least.model_bytes
    if settings.negative and not corpus.spreads_negatives:  # a context alone in its block would have no negatives
        blocks = min(blocks, max(1, int(np.count_nonzero(corpus.counts)) // 2))
    episode_bytes = rows * 2 * settings.row_bytes  # about 90 pairs a node at 128 dimensions, or 380 packed ones
    is_large = model >= _SMALL_MODEL_BYTES
    is_long = is_large and corpus.pairs * corpus.bytes_per_pair > _MAX_PLAIN_EPISODES * episode_bytes
    # The tree over blocks trains on a mixture of cells, so it would unpack them all.
    packs = is_long and bool(corpus.tokens) and not settings.softmax
    if saved:
        blocks, packs = saved.blocks, saved.packed
    bytes_per_pair = partial(packed_bytes, corpus.tokens / max(corpus.pairs, 1), tokens // blocks + 1)
    all_bytes = math.ceil(corpus.pairs * (bytes_per_pair() if packs else corpus.bytes_per_pair))
    if saved:
        episodes, ramp = saved.episodes, saved.ramp
    else:
        episodes, ramp = _count_episodes(settings, corpus.pairs, all_bytes, episode_bytes if is_large else None, packs)
        if blocks == 1 or units_before(episodes, ramp) > corpus.max_episodes:
            ramp = 0
    episodes = max(1, min(episodes, corpus.max_episodes))
    longest = episodes - ramp // 2  # the run holds this many of its longest episodes
    if packs:  # each thread unpacks a cell, so at most one for each block
        all_bytes = math.ceil(corpus.pairs * (bytes_per_pair(corpus.pairs / (longest * blocks**2)) + 8 / blocks))
    shared = least.shared_bytes + corpus.broadcast_bytes + (9 if packs else 12) * corpus.tokens // longest
    return Size(blocks, episodes, model, all_bytes // longest, shared, ramp, packs, not corpus.tokens)


def _count_episodes(settings: Settings, pairs: int, all_bytes: int, room: int | None, packs: bool) -> tuple[int, int]:
    """And how many of them make up the ramp. `room` is for a large model's pairs."""
    ramp = _PACKED_RAMP if packs else 0
    if settings.episode_size:
        return -(-pairs // settings.episode_size) + ramp // 2, ramp
    if room:  # each episode moves the outputs round the ring once, so longer ones cost less traffic but more memory
        return max(-(-all_bytes // room) + ramp // 2, 8), ramp
    needed = -(-all_bytes // _SMALL_MODEL_BYTES)  # a small model moves cheaply
    if settings.short_episodes:
        return max(needed + _SMALL_MODEL_RAMP // 2, 50), _SMALL_MODEL_RAMP
    return max(needed, 4), 0


def choose_grid(corpus: Corpus, settings: Settings, size: Size) -> GridSpec:
    rounds = corpus.rounds(size.episodes) if size.blocks > 1 else 1
    noise = _noise(corpus.context_counts, settings.ns_exponent)
    tables = corpus.counts, corpus.context_counts, noise
    return GridSpec(size.blocks, size.episodes, size.ramp, rounds, *tables, size.packed)


def make_plan(spec: GridSpec, settings: Settings, num_sequences: int, start: WarmStart | None) -> Plan:
    layout = Layout(spec.counts, spec.blocks, num_sequences)
    noise_tables = noise_shares = None
    if settings.negative:
        noise = spec.noise[layout.by_block].astype(np.float64)
        noise_tables = alias_tables(noise, layout.offsets)
        noise_shares = _block_sums(noise, layout)
        noise_shares /= math.fsum(noise_shares)

    trees, top_tree = [], None
    if settings.softmax:
        counts = spec.context_counts[layout.by_block]
        trees = [Tree(*huffman_tree(part)) for part in np.split(counts, layout.offsets[1:-1])]
        top_tree = Tree(*huffman_tree(_block_sums(counts, layout))) if spec.blocks > 1 else None

    cells = _schedule(settings, spec.blocks).cells_by_partition()
    grid = Grid(layout, cells, spec.episodes, spec.ramp, spec.rounds, noise_shares, settings.seed, spec.packed)
    frozen = FrozenRows(*(flags[layout.by_block] for flags in start.frozen(spec.counts))) if start else None
    return Plan(settings, grid, noise_tables, trees, top_tree, frozen)


def _schedule(settings: Settings, blocks: int) -> Schedule:
    return tournament(blocks) if settings.one_matrix else ring(blocks)


def _noise(counts: np.ndarray, exponent: float) -> np.ndarray:
    """count ** exponent, scaled to at most 1. A token that is never a context is never a negative."""
    seen = counts > 0
    logs = exponent * np.log(counts[seen])
    noise = np.zeros(len(counts), np.float32)  # which rounds away the last bits, where NumPy differs between CPUs
    noise[seen] = np.exp(logs - logs.max())
    return noise


def _block_sums(values: np.ndarray, layout: Layout) -> np.ndarray:
    """By cumsum, whose order of additions is the same on every CPU."""
    return np.array([np.cumsum(part)[-1] for part in np.split(values, layout.offsets[1:-1])])
