"""How far a student's pass is from its teacher's."""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

from ernie_server.arrays import CLASS_LOGITS, PER_TOKEN, SPAN_LOGITS, TOKEN_LOGITS
from ernie_server.manifest import Labels

# Softer probabilities also say which wrong answers the teacher finds nearly right.
_TEMPERATURE = 2.0

# The student's values and the teacher's, to one number for each of their rows.
Distance = Callable[[Tensor, Tensor], Tensor]


def _one_of_several(given: Tensor, wanted: Tensor) -> Tensor:
    given, wanted = ((each / _TEMPERATURE).log_softmax(-1) for each in (given, wanted))
    return (wanted.exp() * (wanted - given)).sum(-1) * _TEMPERATURE**2


def _each_on_its_own(given: Tensor, wanted: Tensor) -> Tensor:
    entropies = functional.binary_cross_entropy_with_logits(
        given / _TEMPERATURE, (wanted / _TEMPERATURE).sigmoid(), reduction="none"
    )
    return entropies.sum(-1) * _TEMPERATURE**2


def _squared(given: Tensor, wanted: Tensor) -> Tensor:
    return (given - wanted).square().mean(-1) / wanted.square().mean().clamp(min=1e-12)


class Loss:
    def __init__(self, labels: Labels) -> None:
        # Any other output, such as a vector or a lone score, is compared by its squared error.
        self._distances: dict[str, Distance] = {
            TOKEN_LOGITS: _one_of_several,
            SPAN_LOGITS: _each_on_its_own,
        }
        if labels.crf:  # it may choose a tag that is unlikely alone, so every logit counts
            del self._distances[TOKEN_LOGITS]
        if len(labels.classes) > 1:
            classes = _each_on_its_own if labels.multi_label else _one_of_several
            self._distances[CLASS_LOGITS] = classes

    def of_outputs(
        self, given: dict[str, Tensor], wanted: dict[str, Tensor], is_read: Tensor
    ) -> Tensor:
        total = is_read.new_zeros((), dtype=next(iter(given.values())).dtype)
        for name, values in given.items():
            rows = self._distances.get(name, _squared)(values, wanted[name])
            total = total + (_mean(rows, is_read) if name in PER_TOKEN else rows.mean())
        return total

    def of_states(self, given: list[Tensor], wanted: list[Tensor], is_token: Tensor) -> Tensor:
        """Every token's state teaches something, where a class is one lesson a text."""
        pairs = zip(given, wanted, strict=True)
        return sum(_mean(_squared(*pair), is_token) for pair in pairs) / len(given)


def _mean(rows: Tensor, counts: Tensor) -> Tensor:
    counts = counts[:, : rows.shape[1]]
    return (rows * counts).sum() / counts.sum().clamp(min=1)
