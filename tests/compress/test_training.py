"""The PyTorch side, against a plain forward pass."""

from dataclasses import replace
from itertools import count, islice

import numpy as np
import pytest

from ernie_build import reference
from ernie_build.compress import pruning
from ernie_build.compress.student import Student
from ernie_build.encoder import Dense
from ernie_server.manifest import Crf, Labels, Limits, Manifest, Tokenizing
from ernie_server.stages.encoder import merge_windows
from tests.compress.encoders import CLASSES, PIECES, TAGS, outputs, random_encoder, random_windows

pytestmark = pytest.mark.slow

SETTINGS = Tokenizing("words", PIECES, 1, 2, 0, 3, takes_pairs=True)
LEARNT, UNSEEN = random_windows(500), random_windows(30, seed=1)


@pytest.fixture
def training():
    from ernie_build.compress.training import trainer

    return trainer


def manifest_of(labels=None):
    return Manifest(
        name="",
        task="",
        labels=labels or Labels(tuple("abc"), tuple("ABCDE")),
        tokenizing=SETTINGS,
        limits=Limits(32),
        variants=(),
        source_hash="",
    )


def trainer_of(training, encoder, labels=None):
    return training.Trainer(encoder, manifest_of(labels), LEARNT)


def error(student, original):
    return np.square(outputs(student.encoder, UNSEEN) - outputs(original, UNSEEN)).mean()


@pytest.mark.parametrize(
    "kind",
    [
        {"heads": CLASSES},
        {"heads": TAGS, "activation": "gelu_tanh", "embedding": 10},
        {"activation": "relu", "hides_first": True},
    ],
    ids=str,
)
def test_the_network_is_the_encoder_there_and_back(training, kind):
    encoder = random_encoder(**kind)
    merged, _ = merge_windows(UNSEEN, 0)
    found = training.exact_forward(encoder)(merged["input_ids"], merged["lengths"])
    for row, window in enumerate(UNSEEN):
        wanted = reference.forward(encoder, window["input_ids"], window["lengths"])
        for name, (values,) in wanted.items():
            np.testing.assert_allclose(found[name][row, : len(values)], values, atol=1e-4)
    back = training.Network(encoder, training.best_device()).to_encoder()
    np.testing.assert_allclose(outputs(back, UNSEEN), outputs(encoder, UNSEEN), atol=1e-5)


def test_a_layer_that_adds_nothing_is_found_and_its_norms_are_made_up_for(training):
    encoder = random_encoder()
    first, idle, *rest = encoder.layers
    zeros = {
        name: Dense(0 * getattr(idle, name).weight, 0 * getattr(idle, name).bias)
        for name in ("attention_output", "contract")
    }
    encoder = replace(encoder, layers=(first, replace(idle, **zeros), *rest))
    student = trainer_of(training, encoder).shrink(Student.copy_of(encoder), 0.76)
    assert student.origins == (1, 2, 3)
    dropped = Student.copy_of(replace(encoder, layers=(first, *rest)))
    assert error(student, encoder) < error(dropped, encoder) / 10


@pytest.mark.parametrize(
    ("heads", "labels"),
    [
        (CLASSES | TAGS, None),
        (CLASSES, Labels(tuple("abc"), multi_label=True)),
        (CLASSES | {"class_head": 1}, Labels(("score",))),
    ],
    ids=["classes and tags", "multi-label", "one score"],
)
def test_the_refit_and_distilling_each_bring_a_cut_student_nearer(
    training, monkeypatch, heads, labels
):
    encoder, cuts, cut = random_encoder(heads, layers=2), [], pruning.cut
    monkeypatch.setattr(pruning, "cut", lambda *given: cuts.append(cut(*given)) or cuts[-1])
    trainer = trainer_of(training, encoder, labels)
    refitted = trainer.shrink(Student.copy_of(encoder), 0.8)
    # A clock of one second a step, so that the result does not depend on the machine.
    *_, (_, trained) = trainer.distil(cuts[0], 60, 0, clock=count().__next__)
    assert error(refitted, encoder) < 0.8 * error(cuts[0], encoder)
    assert error(trained(), encoder) < 0.8 * error(cuts[0], encoder)


def test_varied_windows_keep_their_control_tokens_and_padding(training):
    import torch

    corpus = training.Corpus(LEARNT, manifest_of(), torch.tensor(random_encoder().words), 256)
    known, are_known = {tuple(each["input_ids"][0]) for each in LEARNT}, []
    for batch, _ in islice(corpus.lessons(), 60):
        for ids, (size, _) in zip(batch.ids.tolist(), batch.lengths.tolist(), strict=True):
            assert [min(each, 3) for each in ids[:size]] == [1, *[3] * (size - 2), 2]
            assert not any(ids[size:])
            are_known.append(tuple(ids[:size]) in known)
    assert 0.2 < np.mean(are_known) < 0.6


@pytest.mark.parametrize("crf_over", [None, "words", "all"])
def test_only_the_tags_that_are_decoded_are_learnt(training, crf_over):
    """Here the even pieces start words, and the odd ones go on with them."""
    import torch

    def starts_word(ids):
        return (ids > 2) & (ids % 2 == 0)

    texts = [
        each | {"offsets": starts_word(each["input_ids"])[:, :, None] * [0, 1]} for each in LEARNT
    ]
    crf = crf_over and Crf((), (), (), over=crf_over)
    manifest = manifest_of(Labels(tags=tuple("ABCDE"), crf=crf))
    corpus = training.Corpus(texts, manifest, torch.tensor(random_encoder().words), 256)
    for batch, is_read in islice(corpus.lessons(), 20):
        wanted = batch.is_token if crf_over == "all" else starts_word(batch.ids)
        assert not (is_read & ~wanted).any()
        # A piece that was swapped in for one that is not read is not read either.
        assert is_read.sum() > (0.99 if crf_over == "all" else 0.75) * wanted.sum()

        given, other = ({"token_logits": torch.randn(*is_read.shape, 5)} for _ in range(2))
        same = {"token_logits": given["token_logits"].where(wanted[:, :, None], 0)}
        loss = training.Loss(manifest.labels)
        assert loss.of_outputs(given, same, is_read) == 0 < loss.of_outputs(given, other, is_read)


@pytest.mark.parametrize("part_width", [1, 3])
def test_removal_costs_are_what_least_squares_loses(part_width):
    import torch

    from ernie_build.compress.training.weighing import removal_costs

    random, parts = np.random.default_rng(0), 10
    inputs = random.normal(size=(200, parts * part_width)) @ random.normal(
        size=(parts * part_width,) * 2
    )
    matrix = random.normal(size=(parts * part_width, 4))

    def lost(kept):
        some = inputs[:, np.isin(np.arange(len(matrix)) // part_width, list(kept))]
        fitted = some @ np.linalg.lstsq(some, inputs @ matrix, rcond=None)[0]
        return np.square(inputs @ matrix - fitted).sum()

    left, expected, dearest = set(range(parts)), np.zeros(parts), 0
    while left:
        part = min(left, key=lambda each: lost(left - {each}))
        expected[part] = dearest = max(dearest, lost(left - {part}) - lost(left))
        left.remove(part)
    inverse = torch.tensor(np.linalg.inv(inputs.T @ inputs))
    found = removal_costs(inverse, torch.tensor(matrix), part_width)
    np.testing.assert_allclose(found, expected, rtol=0.011)


def test_of_units_that_are_alike_one_stays(training):
    """Each unit is there four times. Weighed one by one, the same few would stay four times."""
    encoder = random_encoder(layers=1)
    (layer,) = encoder.layers
    units = np.arange(100) % 25
    layer = replace(
        layer,
        expand=Dense(layer.expand.weight[:, units], layer.expand.bias[units]),
        contract=Dense(layer.contract.weight[units], layer.contract.bias),
    )
    encoder = replace(encoder, layers=(layer,))
    student = trainer_of(training, encoder).shrink(Student.copy_of(encoder), 0.65)
    (kept,) = student.encoder.layers
    assert (kept.expand.width, len(set(kept.expand.bias))) == (32, 25)
    assert error(student, encoder) < 1e-3
