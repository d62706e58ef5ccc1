"""An Encoder as a PyTorch module that can be trained, and turned back into an Encoder."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ernie_build.compress.student import reads_first_only, with_head_weights
from ernie_build.encoder import Activation, Dense, Encoder, Layer, Norm, Pooling
from ernie_server.arrays import Floats

_ACTIVATIONS = {"gelu": nn.GELU(), "gelu_tanh": nn.GELU("tanh"), "relu": nn.ReLU()}


class Batch(NamedTuple):
    """Padded windows, as `IDS` and `LENGTHS`."""

    ids: Tensor
    lengths: Tensor

    @property
    def positions(self) -> Tensor:
        return torch.arange(self.ids.shape[1], device=self.ids.device)

    @property
    def is_token(self) -> Tensor:
        return self.positions < self.lengths[:, :1]

    def rows_of(self, values: Tensor) -> Tensor:
        """One row for each token that `values` has, and none for padding."""
        return values[self.is_token[:, : values.shape[1]]].float()


class Pass(NamedTuple):
    outputs: dict[str, Tensor]
    # By layer, what it gives.
    states: list[Tensor]
    # By block, what its attention heads or feed-forward units give, and what its norm is given.
    inner: list[Tensor]
    sums: list[Tensor]


class Block(nn.Module):  # type: ignore[misc]
    """Half a layer: `norm(states + output(inner(states)))`."""

    def __init__(self, output: Dense, norm: Norm, part_width: int) -> None:
        """A part is what can be cut out: a head, or a unit."""
        super().__init__()
        self.part_width = part_width
        self.output, self.norm = _linear(output), _layer_norm(norm)

    def inner(self, states: Tensor, is_key: Tensor) -> Tensor:
        raise NotImplementedError

    def summed(self, states: Tensor, inner: Tensor) -> Tensor:
        return states[:, : inner.shape[1]] + self.output(inner)


class Attention(Block):
    def __init__(self, layer: Layer, first_only: bool) -> None:
        super().__init__(layer.attention_output, layer.attention_norm, layer.head_width)
        self.query, self.key, self.value = map(_linear, (layer.query, layer.key, layer.value))
        self._heads, self._first_only = layer.heads, first_only

    def inner(self, states: Tensor, is_key: Tensor) -> Tensor:
        asking = states[:, :1] if self._first_only else states
        query, key, value = (
            part.unflatten(2, (self._heads, -1)).transpose(1, 2)
            for part in (self.query(asking), self.key(states), self.value(states))
        )
        mask = is_key[:, None, None]
        context = functional.scaled_dot_product_attention(query, key, value, mask)
        return context.transpose(1, 2).flatten(2)


class FeedForward(Block):
    def __init__(self, layer: Layer, activation: Activation) -> None:
        super().__init__(layer.contract, layer.output_norm, 1)
        self.expand, self._activate = _linear(layer.expand), _ACTIVATIONS[activation]

    def inner(self, states: Tensor, is_key: Tensor) -> Tensor:
        return self._activate(self.expand(states))


class Network(nn.Module):  # type: ignore[misc]
    """The embeddings are not trained: pieces that the texts lack must keep their meaning."""

    def __init__(self, encoder: Encoder, device: torch.device) -> None:
        super().__init__()
        self._encoder = encoder
        self.words, self._positions, self._segments = (
            torch.tensor(table, device=device)
            for table in (encoder.words, encoder.positions, encoder.segments)
        )
        self._after_tables = nn.Sequential(_layer_norm(encoder.embedding_norm))
        if encoder.projection:
            self._after_tables.append(_linear(encoder.projection))
        self._after_tables.requires_grad_(False)
        self.blocks = nn.ModuleList()
        for number, layer in enumerate(encoder.layers, 1):
            first_only = number == len(encoder.layers) and reads_first_only(encoder)
            self.blocks += [Attention(layer, first_only), FeedForward(layer, encoder.activation)]
        self.head_weights = nn.ModuleDict(
            {name: _linear(each) for head in encoder.heads for name, each in head.weights.items()}
        )
        self.to(device)

    def embed(self, batch: Batch) -> Tensor:
        in_pair = batch.positions >= batch.lengths[:, 1:]
        segments = in_pair.long().clamp(max=len(self._segments) - 1)
        summed = self.words[batch.ids] + self._positions[batch.positions] + self._segments[segments]
        with torch.autocast(batch.ids.device.type, enabled=False):
            return self._after_tables(summed)

    def keys_of(self, batch: Batch) -> Tensor:
        """True for the tokens that may be attended to."""
        return batch.is_token & (batch.positions >= int(self._encoder.hides_first))

    def forward(self, batch: Batch) -> Pass:
        states, is_key = [self.embed(batch)], self.keys_of(batch)
        inner, sums = [], []
        for block in self.blocks:
            inner.append(block.inner(states[-1], is_key))
            sums.append(block.summed(states[-1], inner[-1]))
            states.append(block.norm(sums[-1]))
        operations = _Operations(self.head_weights, batch.is_token)
        with torch.autocast(batch.ids.device.type, enabled=False):
            outputs = {
                head.output: head.apply(operations, states[-1]) for head in self._encoder.heads
            }
        return Pass(outputs, states[2::2], inner, sums)

    def frozen(self, dtype: torch.dtype) -> "Network":
        """For a teacher, whose matrices would otherwise be cast again at every step."""
        for module in self.blocks.modules():
            if isinstance(module, nn.Linear):
                module.to(dtype)
        self.requires_grad_(False)
        return self

    def to_encoder(self) -> Encoder:
        dense = {name: _dense(linear) for name, linear in self.head_weights.items()}
        return with_head_weights(replace(self._encoder, layers=tuple(self._layers())), dense)

    def _layers(self) -> Iterator[Layer]:
        halves = zip(self._encoder.layers, self.blocks[::2], self.blocks[1::2], strict=True)
        for layer, attention, feed_forward in halves:
            yield replace(
                layer,
                query=_dense(attention.query),
                key=_dense(attention.key),
                value=_dense(attention.value),
                attention_output=_dense(attention.output),
                attention_norm=_norm(attention.norm),
                expand=_dense(feed_forward.expand),
                contract=_dense(feed_forward.output),
                output_norm=_norm(feed_forward.norm),
            )


class _Operations:
    def __init__(self, weights: nn.ModuleDict, is_token: Tensor) -> None:
        self._weights, self._is_token = weights, is_token

    def dense(self, name: str, dense: Dense, values: Tensor) -> Tensor:
        return self._weights[name](values)

    def tanh(self, values: Tensor) -> Tensor:
        return values.tanh()

    def activate(self, activation: Activation, values: Tensor) -> Tensor:
        return _ACTIVATIONS[activation](values)

    def first_tokens(self, states: Tensor) -> Tensor:
        return states[:, 0]

    def to_windows(self, values: Tensor) -> Tensor:
        return values

    def pool(self, pooling: Pooling, states: Tensor) -> Tensor:
        is_token = self._is_token[:, :, None]
        if pooling == "max":
            return states.masked_fill(~is_token, -torch.inf).amax(1)
        return (states * is_token).sum(1) / is_token.sum(1)


def _linear(dense: Dense) -> nn.Linear:
    linear = nn.Linear(*dense.weight.shape, device="meta")
    linear.weight = nn.Parameter(torch.tensor(dense.weight).T.contiguous())
    linear.bias = nn.Parameter(torch.tensor(dense.bias))
    return linear


def _layer_norm(norm: Norm) -> nn.LayerNorm:
    module = nn.LayerNorm(len(norm.scale), norm.epsilon)
    module.load_state_dict({"weight": torch.tensor(norm.scale), "bias": torch.tensor(norm.bias)})
    return module


def _array(tensor: Tensor) -> Floats:
    array: Floats = tensor.detach().contiguous().to("cpu", copy=True).numpy()
    return array


def _dense(linear: nn.Linear) -> Dense:
    return Dense(_array(linear.weight.T), _array(linear.bias))


def _norm(module: nn.LayerNorm) -> Norm:
    return Norm(_array(module.weight), _array(module.bias), module.eps)
