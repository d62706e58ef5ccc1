"""An endless stream of batches from the training windows, never the same twice.

The teacher answers for whatever it is shown, so a changed text needs no label. Without changes, a
student learns the user's texts by heart and fails on new names and words.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ernie_build.compress.training.network import Batch
from ernie_server.arrays import IDS, LENGTHS, OFFSETS, Array, Tensors
from ernie_server.manifest import Labels, Manifest
from ernie_server.stages.encoder import merge_windows

_CHANGED_WINDOWS = 0.8
_SPLICED_WINDOWS = 0.4
# A changed window has up to this share of its tokens swapped, and three times it of rare ones.
_SWAPPED_TOKENS = 0.2
_RARE_SHARE = 0.25
_NEIGHBOURS = 48


class Lesson(NamedTuple):
    batch: Batch
    # True for the tokens whose own outputs reach an answer. On the others, such as a word's later
    # pieces, a tagger was never trained, and copying its noise would take most of a student.
    is_read: Tensor


class Corpus:
    def __init__(
        self, texts: list[Tensors], manifest: Manifest, words: Tensor, batch_tokens: int
    ) -> None:
        settings, windows, self._reads = manifest.tokenizing, [], []
        for text in texts:
            reads = _read_tokens(text, manifest.labels)
            for ids, lengths, is_read in zip(text[IDS], text[LENGTHS], reads, strict=True):
                windows.append({IDS: ids[None, : lengths[0]], LENGTHS: lengths[None]})
                self._reads.append(is_read[: lengths[0]])
        self._windows, self._pad_id, self._batch_tokens = windows, settings.pad_id, batch_tokens
        self._sizes = np.array([each[IDS].size for each in windows])
        self._device = device = words.device
        self._random = np.random.default_rng(0)

        size = settings.vocabulary_size
        self._is_plain = torch.ones(size, dtype=torch.bool, device=device)
        self._is_plain[[settings.cls_id, settings.sep_id, settings.pad_id]] = False
        every_id = torch.tensor(np.concatenate([each[IDS][0] for each in windows]), device=device)
        counts = every_id.bincount(minlength=size) * self._is_plain
        unread = every_id[~torch.tensor(np.concatenate(self._reads), device=device)]
        self._is_seldom_read = 2 * unread.bincount(minlength=size) > counts
        ordered = counts.sort().values
        self._is_rare = counts <= ordered[ordered.cumsum(0) >= _RARE_SHARE * counts.sum()][0]
        self._neighbours = self._nearest(words[:size], counts.nonzero()[:, 0])

    @property
    def mean_length(self) -> float:
        return float(self._sizes.mean())

    def lessons(self, tokens: int | None = None) -> Iterator[Lesson]:
        """Windows of like length share a batch, so that little of it is padding."""
        while True:
            groups = self._groups(tokens or self._batch_tokens)
            for index in self._random.permutation(len(groups)):
                parts = [self._windows[row] for row in groups[index]]
                merged, _ = merge_windows(parts, self._pad_id)
                ids, lengths = (
                    torch.from_numpy(merged[name]).long().to(self._device, non_blocking=True)
                    for name in (IDS, LENGTHS)
                )
                reads = [torch.from_numpy(self._reads[row]) for row in groups[index]]
                is_read = pad_sequence(reads, batch_first=True).to(self._device)
                ids, is_read = self._varied(ids, is_read)
                yield Lesson(Batch(ids, lengths), is_read)

    def _groups(self, tokens: int) -> list[Array]:
        order = np.argsort(self._sizes * self._random.uniform(0.9, 1.1, len(self._sizes)))
        totals = self._sizes[order].cumsum()
        ends = totals.searchsorted(np.arange(tokens, totals[-1] - tokens // 2, tokens))
        return [group for group in np.split(order, ends) if len(group)]

    def _varied(self, ids: Tensor, is_read: Tensor) -> tuple[Tensor, Tensor]:
        """Take a stretch from the next window, and swap tokens for ones of like meaning."""
        rows, width = ids.shape
        changed, spliced, start, size, rate = torch.rand(5, rows, 1, device=self._device)
        changed = (changed < _CHANGED_WINDOWS) & self._is_plain[ids]

        shift = 1, int(self._random.integers(width))
        other = ids.roll(shift, (0, 1))
        place = torch.arange(width, device=self._device) / width
        in_stretch = (spliced < _SPLICED_WINDOWS) & ((place - start) % 1 < size / 2)
        taken = changed & in_stretch & self._is_plain[other]
        ids, is_read = other.where(taken, ids), is_read.roll(shift, (0, 1)).where(taken, is_read)

        chance = _SWAPPED_TOKENS * rate * (1 + 2 * self._is_rare[ids])
        swapped = changed & (torch.rand(rows, width, device=self._device) < chance)
        choice = torch.randint_like(ids, self._neighbours.shape[1])
        ids = self._neighbours[ids, choice].where(swapped, ids)
        return ids, is_read & ~(swapped & self._is_seldom_read[ids])

    def _nearest(self, words: Tensor, used: Tensor) -> Tensor:
        """For each piece in use, the pieces whose embeddings point most nearly its way."""
        directions = torch.nn.functional.normalize(words - words.mean(0))
        count = min(_NEIGHBOURS, int(self._is_plain.sum()))
        table = torch.zeros(len(words), count, dtype=torch.long, device=self._device)
        for part in used.split(512):
            likeness = (directions[part] @ directions.T).masked_fill_(~self._is_plain, -2)
            table[part] = likeness.topk(count).indices
        return table


def _read_tokens(text: Tensors, labels: Labels) -> Array:
    if OFFSETS not in text or (labels.crf and labels.crf.over != "words"):
        return np.ones(text[IDS].shape, bool)
    starts_word: Array = text[OFFSETS][:, :, 1] > 0
    return starts_word
