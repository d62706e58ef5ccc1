"""Shrink a student, and teach it to answer as the original again."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from ernie_build.compress import pruning
from ernie_build.compress.student import Student
from ernie_build.compress.training.corpus import Corpus
from ernie_build.compress.training.losses import Loss
from ernie_build.compress.training.network import Batch, Network
from ernie_build.compress.training.refit import refit
from ernie_build.compress.training.weighing import weigh
from ernie_build.encoder import Encoder
from ernie_server.arrays import Array, Tensors
from ernie_server.backends import Forward
from ernie_server.cpus import compute_threads
from ernie_server.manifest import Manifest

# Tokens in a training step, and tokens that a cut is chosen and mended on.
_TOKENS = {"cpu": (768, 16384), "cuda": (4096, 49152)}
# For a width of 768 with nearly all of its work removed. Narrower models take larger steps.
# The refit leaves so little to mend that larger ones only add noise.
_LEARNING_RATE = 1.1e-4
_WARM_UP_STEPS = 30
# Of the layers' states in the loss, beside the outputs, as a round begins.
_STATES_WEIGHT = 6


class Trainer:
    def __init__(self, teacher: Encoder, manifest: Manifest, texts: list[Tensors]) -> None:
        self._device = device = best_device()
        self._is_bf16 = _has_bf16(device)
        self._teacher = Network(teacher, device)
        self._teacher.frozen(torch.bfloat16 if self._is_bf16 else torch.float32)
        self._loss = Loss(manifest.labels)
        step_tokens, self._sample_tokens = _TOKENS[device.type]
        self._corpus = Corpus(texts, manifest, self._teacher.words, step_tokens)
        self._lessons = self._corpus.lessons()
        self._whole_work = pruning.work(teacher, self._corpus.mean_length)

    @property
    def hardware(self) -> str:
        if self._device.type == "cuda":
            return str(torch.cuda.get_device_name(self._device))
        return f"the CPU{', in bf16' * self._is_bf16}"

    def share_of_work(self, student: Student) -> float:
        return pruning.work(student.encoder, self._corpus.mean_length) / self._whole_work

    def shrink(self, student: Student, share: float) -> Student:
        """Cut it down to that share of the original's work, or as near as it goes."""
        whole, length = Network(student.encoder, self._device), self._corpus.mean_length
        # Many small batches, since each holds windows of one length.
        sample = list(islice(self._corpus.lessons(self._sample_tokens // 32), 32))
        with self._autocast():
            importances, weights = weigh(whole, self._loss, sample)
        chosen = pruning.choose(student.encoder, importances, length, share * self._whole_work)
        smaller = pruning.cut(student, chosen)
        network, layers = Network(smaller.encoder, self._device), [each.layer for each in chosen]
        with torch.no_grad(), self._autocast():
            refit(network, whole, layers, [each.batch for each in sample], weights)
        return Student(network.to_encoder(), smaller.origins)

    def distil(
        self,
        student: Student,
        seconds: float,
        done: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> Iterator[tuple[float, Callable[[], Student]]]:
        """Train for the rest of `seconds`. After each step, gives those done and the student."""
        network = Network(student.encoder, self._device)
        optimizer = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), fused=True)
        removed = 1 - self.share_of_work(student)
        rate = _LEARNING_RATE * (768 / student.encoder.hidden) * removed**2
        start = clock() - done
        for step, (batch, is_read) in enumerate(self._lessons, 1):
            schedule = min(1, step / _WARM_UP_STEPS) * min(1, 1.5 * (1 - done / seconds))
            optimizer.param_groups[0]["lr"] = rate * max(0, schedule)
            with self._autocast():
                wanted, given = self._teacher(batch), network(batch)
            is_token, states = batch.is_token, [wanted.states[each] for each in student.origins]
            loss = self._loss.of_outputs(given.outputs, wanted.outputs, is_read)
            # The states show the way at first, but in the end only the outputs count.
            weight = _STATES_WEIGHT * (1 - done / seconds)
            loss += weight * self._loss.of_states(given.states, states, is_token)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            done = clock() - start
            yield done, lambda: Student(network.to_encoder(), student.origins)
            if done >= seconds:
                return

    def _autocast(self) -> AbstractContextManager[Any]:
        context: AbstractContextManager[Any]
        context = torch.autocast(self._device.type, torch.bfloat16, enabled=self._is_bf16)
        return context


def has_gpu() -> bool:
    return bool(torch.cuda.is_available())


def best_device() -> torch.device:
    torch.manual_seed(0)
    torch.set_num_threads(compute_threads())
    # cuDNN's attention is compiled anew for every shape, and no two batches have the same.
    torch.backends.cuda.enable_cudnn_sdp(False)
    # The CPU's caches by shape would take 1.7 GB more, for no speed. With none, it is 3x slower.
    os.environ.setdefault("LRU_CACHE_CAPACITY", "1")
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "384")
    return torch.device("cuda" if has_gpu() else "cpu")


def exact_forward(encoder: Encoder) -> Forward:
    """The encoder in fp32, on the GPU if there is one."""
    device = best_device()
    network = Network(encoder, device).frozen(torch.float32)

    def forward(ids: Array, lengths: Array) -> Tensors:
        batch = Batch(*(torch.tensor(each, device=device).long() for each in (ids, lengths)))
        return {name: values.cpu().numpy() for name, values in network(batch).outputs.items()}

    return forward


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return "_bf16" in Path("/proc/cpuinfo").read_text()
