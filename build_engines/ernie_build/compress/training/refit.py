"""Mend a freshly cut network by least squares, block by block, before any training."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from ernie_build.compress.training.network import Batch, Block, Network
from ernie_build.compress.training.weighing import effective_count

# The present weights count as much as this many tokens for each input of the matrix.
_TRUST = 0.5


def refit(
    cut: Network, whole: Network, layers: list[int], batches: list[Batch], weights: list[Tensor]
) -> None:
    """`layers` are the places in `whole` that the layers of `cut` were taken from, and
    `weights` say how much each token counts in each block of `whole`.

    Each output matrix learns to make up for what its block lost, and for the errors before it.
    Each norm takes on the scaling of the removed layers that followed it.
    """
    keys = list(map(whole.keys_of, batches))
    places = [2 * layer + half for layer in layers for half in (0, 1)]

    def inner(block: Block, states: list[Tensor]) -> list[Tensor]:
        return list(map(block.inner, states, keys))

    def sums(block: Block, states: list[Tensor]) -> list[Tensor]:
        return list(map(block.summed, states, inner(block, states)))

    def rows(parts: Iterable[Tensor]) -> Tensor:
        return torch.cat(list(map(Batch.rows_of, batches, parts)))

    given = wanted = [whole.embed(batch) for batch in batches]
    for block, place, end in zip(cut.blocks, places, [*places[1:], places[-1] + 1], strict=True):
        wanted, inputs = sums(whole.blocks[place], wanted), inner(block, given)
        errors = rows(wanted) - rows(map(block.summed, given, inputs))
        _fit_linear(block.output, rows(inputs), errors, weights[place])
        given = list(map(block.summed, given, inputs))
        wanted = list(map(whole.blocks[place].norm, wanted))
        for removed in whole.blocks[place + 1 : end]:
            wanted = list(map(removed.norm, sums(removed, wanted)))
        if end > place + 1:
            _fit_norm(block.norm, rows(given), rows(wanted))
        given = list(map(block.norm, given))


def _fit_linear(linear: nn.Linear, inputs: Tensor, errors: Tensor, weights: Tensor) -> None:
    with torch.autocast(inputs.device.type, enabled=False):
        shares = weights / weights.sum()
        mean_input, mean_error = shares @ inputs, shares @ errors
        inputs = inputs - mean_input
        weighted = inputs.T * shares
        gram = weighted @ inputs
        gram.diagonal().add_(_TRUST * gram.trace() / effective_count(shares) + 1e-9)
        change = torch.linalg.solve(gram, weighted @ errors)
        linear.weight += change.T
        linear.bias += mean_error - mean_input @ change
    torch.clear_autocast_cache()


def _fit_norm(norm: nn.LayerNorm, inputs: Tensor, wanted: Tensor) -> None:
    plain = nn.functional.layer_norm(inputs, norm.normalized_shape, eps=norm.eps)
    centred = plain - plain.mean(0)
    scale = (centred * wanted).mean(0) / centred.square().mean(0).clamp(min=1e-12)
    norm.weight.copy_(scale)
    norm.bias.copy_(wanted.mean(0) - scale * plain.mean(0))
