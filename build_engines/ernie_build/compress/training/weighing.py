"""What the outputs would lose with each head and unit, once the others had made up for it."""

from typing import NamedTuple

import torch
from torch import Tensor

from ernie_build.compress.pruning import Importance
from ernie_build.compress.training.corpus import Lesson
from ernie_build.compress.training.losses import Loss
from ernie_build.compress.training.network import Block, Network

# Added to a covariance's diagonal, in its own mean: at least this, and more if tokens are few.
_LEAST_DAMPING, _DAMPING = 0.01, 0.03
# Parts leave a few at a time, which costs far less than one by one: one in this many.
_PARTS_FOR_ONE_REMOVAL = 16
# A part stays for now if, without the others that leave, it costs this many times their dearest.
_MOST_SURPRISE = 1.5
_TINY = 1e-20


class Weighing(NamedTuple):
    layers: list[Importance]
    # By block, for each token of the sample: how much an error there moves the outputs.
    tokens: list[Tensor]


def weigh(network: Network, loss: Loss, sample: list[Lesson]) -> Weighing:
    """A student that matches its teacher has no gradient, so it is asked for its own outputs
    with noise added: the gradients then show the curvature, which is what a removal costs."""
    blocks = [_Moments(block) for block in network.blocks]
    for batch, is_read in sample:
        given = network(batch)
        noisy = {
            name: (values + values.std(correction=0) * torch.randn_like(values) / 2).detach()
            for name, values in given.outputs.items()
        }
        gradients = torch.autograd.grad(loss.of_outputs(given.outputs, noisy, is_read), given.sums)
        with torch.no_grad(), torch.autocast(batch.ids.device.type, enabled=False):
            for moments, inner, gradient in zip(blocks, given.inner, gradients, strict=True):
                moments.add(batch.rows_of(inner), batch.rows_of(gradient))
    with torch.no_grad(), torch.autocast(network.words.device.type, enabled=False):
        costs = [moments.costs().cpu().numpy() for moments in blocks]
    layers = list(map(Importance, costs[::2], costs[1::2]))
    return Weighing(layers, [torch.cat(moments.tokens) for moments in blocks])


def effective_count(weights: Tensor) -> Tensor:
    """How many tokens of equal weight would tell as much."""
    return 1 / (weights / weights.sum()).square().sum()


class _Moments:
    """Of one block: how its parts vary together, and which ways its sum moves the outputs."""

    def __init__(self, block: Block) -> None:
        self._matrix, self._part_width = block.output.weight.detach().T, block.part_width
        inputs, outputs = self._matrix.shape
        self._sum, self._gram = (
            self._matrix.new_zeros(inputs),
            self._matrix.new_zeros(inputs, inputs),
        )
        self._curvature = self._matrix.new_zeros(outputs, outputs)
        self.tokens: list[Tensor] = []

    def add(self, inner: Tensor, gradient: Tensor) -> None:
        # Its square would be exact, but would leave a handful of tokens to decide everything.
        weights = gradient.norm(dim=1) + _TINY
        self.tokens.append(weights)
        self._sum += weights @ inner
        self._gram.addmm_(inner.T * weights, inner)
        self._curvature.addmm_(gradient.T, gradient)

    def costs(self) -> Tensor:
        weights = torch.cat(self.tokens)
        mean = self._sum / weights.sum()
        covariance = self._gram / weights.sum() - mean.outer(mean)
        damping = max(_LEAST_DAMPING, _DAMPING * len(mean) / float(effective_count(weights)))
        # A lone token has no variance, so the size of the mean also sets a floor.
        covariance.diagonal().add_(1e-4 * mean.square().mean())
        matrix = self._matrix @ _damped_root(self._curvature, _LEAST_DAMPING / 10)
        # In fp32, a hundred subtractions could leave it with no Cholesky root.
        inverse = torch.cholesky_inverse(_damped_root(covariance.double(), damping))
        return removal_costs(inverse, matrix.double(), self._part_width)


def removal_costs(inverse: Tensor, matrix: Tensor, part_width: int) -> Tensor:
    """Optimal Brain Surgeon: take out the cheapest parts in turn, mending `matrix` each time.

    `inverse` is that of the covariance of its inputs. No part costs less than one that left before
    it, so the dearest few are always those that stayed longest.
    """
    left = torch.arange(len(inverse) // part_width, device=inverse.device)
    order, costs = [], []
    while count := len(left):
        own = inverse.view(count, part_width, count, part_width).diagonal(dim1=0, dim2=2)
        rows = matrix.reshape(count, part_width, -1)
        alone = (rows * (torch.linalg.inv(own.permute(2, 0, 1)) @ rows)).sum((1, 2))
        going = alone.argsort()[: max(1, count // _PARTS_FOR_ONE_REMOVAL)]
        # Each of two twins is cheap to lose, but not both.
        in_turn = _in_turn(inverse, matrix, going, part_width)[2]
        going = going[in_turn <= in_turn[0].maximum(_MOST_SURPRISE * alone[going[-1]])]
        root, change, in_turn = _in_turn(inverse, matrix, going, part_width)
        order.append(left[going])
        costs.append(in_turn)

        staying = torch.ones_like(left).index_fill_(0, going, 0).nonzero()[:, 0]
        gone, kept = _channels(going, part_width), _channels(staying, part_width)
        links = torch.linalg.solve_triangular(root, inverse[gone][:, kept], upper=False)
        matrix = matrix[kept].addmm_(links.T, change, alpha=-1)
        inverse = inverse[kept].index_select(1, kept).addmm_(links.T, links, alpha=-1)
        left = left[staying]
    rising = torch.cat(costs).cummax(0).values
    no_ties = torch.linspace(1, 1.01, len(rising), device=rising.device)
    return (rising * no_ties)[torch.cat(order).argsort()]


def _in_turn(
    inverse: Tensor, matrix: Tensor, parts: Tensor, part_width: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The Cholesky root of these parts' corner of `inverse`, their rows of `matrix` divided by it,
    and what each costs once those before it have gone."""
    channels = _channels(parts, part_width)
    root = torch.linalg.cholesky(inverse[channels][:, channels])
    change = torch.linalg.solve_triangular(root, matrix[channels], upper=False)
    return root, change, change.square().reshape(len(parts), -1).sum(1)


def _channels(parts: Tensor, part_width: int) -> Tensor:
    return (parts[:, None] * part_width + torch.arange(part_width, device=parts.device)).ravel()


def _damped_root(square: Tensor, damping: float) -> Tensor:
    square.diagonal().add_(damping * square.diagonal().mean() + _TINY)
    return torch.linalg.cholesky(square)
