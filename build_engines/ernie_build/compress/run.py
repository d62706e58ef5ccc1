"""Source to two pipelines: the exact one, and the smallest that holds the budget."""

import shutil
import time
from dataclasses import dataclass, replace

from ernie_build.blueprint import check_name
from ernie_build.build import install, open_source, plan_pipeline, read_examples
from ernie_build.compress.candidates import Candidates, can_be_timed, open_stage
from ernie_build.compress.journal import open_journal
from ernie_build.compress.judging import Judge
from ernie_build.compress.rounds import Rounds, Watcher
from ernie_build.compress.search import Round
from ernie_build.compress.texts import share_out
from ernie_build.compress.vocabulary import cut_vocabulary
from ernie_build.gate.budget import DEFAULT_POINTS
from ernie_build.gate.driven_trial import trial_of
from ernie_build.gate.prover import Prover
from ernie_build.gate.texts import hold_out
from ernie_build.gate.trial import Trial
from ernie_build.options import BuildOptions
from ernie_build.sources.source import Source
from ernie_build.workspace import Workspace, open_workspace
from ernie_data.file import DataFile
from ernie_data.labelled import Example
from ernie_data.scoring import Decision
from ernie_server.backends import backend_of
from ernie_server.errors import UserError, require_extra
from ernie_server.manifest import Manifest
from ernie_server.precisions import FP32
from ernie_server.stages.encoder import EncoderStage
from ernie_server.text.splitter import TextSplitter

SUFFIX = "_fast"
# The texts on which a pipeline is proven, as `build` proves it on all of its --data.
_PROOF_TEXTS = 512


@dataclass(frozen=True, kw_only=True)
class CompressOptions:
    minutes: float
    kept_aside: DataFile | None = None
    vocabulary_size: int | None = None


@dataclass(frozen=True)
class Outcome:
    exact: Manifest
    # None if no round held the budget.
    fast: Manifest | None
    rounds: list[Round]
    judged_on: int
    is_labelled: bool
    seconds: float


def compress(options: BuildOptions, asked: CompressOptions, watcher: Watcher) -> Outcome:
    """`options.precisions` are those of the fast pipeline. Nothing is installed before the end."""
    start = time.monotonic()
    require_extra("torch", "compress", "compress")
    check_name(options.name + SUFFIX)
    points = DEFAULT_POINTS if options.budget is None else options.budget
    with open_workspace(watcher.step) as workspace:
        source = _open_encoder(options, workspace)
        exact_options = replace(options, precisions=(FP32.name,))
        exact = plan_pipeline(source, exact_options)
        plan_pipeline(source, _fast_options(options, exact))
        if exact.labels.schema == "":
            raise UserError("compress needs --schema, to know what the model must still find")
        learning, judging = _texts(options, asked, exact, points, watcher)
        small = replace(source, original=None, checkpoint=None, onnx=None, paddle=None)
        small = replace(small, kind=f"{source.kind}, compressed", notes=())
        if asked.vocabulary_size:
            windows = _trial(source, exact, learning).windows
            small = cut_vocabulary(small, windows, asked.vocabulary_size)

        exact_folder = workspace.new_folder() / "models"
        prover = Prover(source, exact, exact_options, workspace)
        exact = prover.prove(_some(judging), exact_folder)
        fast_options = _fast_options(options, exact)
        fast = plan_pipeline(small, fast_options)
        windows, trial = _trial(small, fast, learning).windows, _trial(small, fast, judging)

        from ernie_build.compress.training.trainer import Trainer

        assert small.encoder
        texts = [each.input for each in learning], judging
        inputs = fast, small.vocabulary.to_json(), points, texts
        with open_journal(options.repository / fast.name, *inputs) as journal:
            watcher.step(f"Running the original on the {len(judging):,} kept-aside texts")
            stage = open_stage(exact, exact_folder, workspace)
            original = _decisions(source, _trial(source, exact, judging), stage)
            judge = Judge(trial.parts, judging, original, points)
            timed = stage if can_be_timed(exact) else None
            tuning = _some(learning)
            candidates = Candidates(small, fast_options, tuning, trial, judge, timed, workspace)
            trainer = Trainer(small.encoder, fast, windows)
            watcher.step(f"Learning from {len(learning):,} texts on {trainer.hardware}")
            state = journal.state
            if state.student:
                watcher.step(f"Resuming after {state.seconds / 60:.1f} minutes of earlier work")
                for tried in state.rounds:
                    watcher.judged(tried)
            else:
                state.seconds = time.monotonic() - start
                # A guess, until a round has been timed.
                state.overhead = state.seconds / 4
            rounds = Rounds(trainer, candidates, journal, watcher, 60 * asked.minutes)
            rounds.run(small.encoder)

            install(source, exact, exact_folder, exact_options, workspace)
            if best := state.best:
                # Installing moves the files, and the journal needs them until all has gone well.
                staged = workspace.new_folder() / "models"
                shutil.copytree(journal.folder / best.folder, staged)
                install(small, best.manifest, staged, fast_options, workspace)
    return Outcome(
        exact,
        best.manifest if best else None,
        state.rounds,
        len(judging),
        judge.has_scores,
        state.seconds,
    )


def _open_encoder(options: BuildOptions, workspace: Workspace) -> Source:
    source = open_source(options, workspace)
    if not source.encoder:
        raise UserError(
            f"compress needs the model's own weights, and cannot read them because "
            f"{source.why_as_is or 'Paddle runs its own export'}: give the training checkpoint"
        )
    if source.keeps_state:
        raise UserError("ERNIE-Doc and UNIMO cannot be compressed: build them in int8")
    return source


def _fast_options(options: BuildOptions, exact: Manifest) -> BuildOptions:
    """It reads texts as the exact pipeline does, in the narrowest type that the backend has."""
    variant = exact.variants[0]
    offered = backend_of(variant).devices[variant.device].precisions
    narrowest = max(offered, key=lambda each: (each.is_integer, not each.is_exact))
    return replace(
        options,
        name=options.name + SUFFIX,
        precisions=options.precisions or (narrowest.name,),
        split=exact.tokenizing.split,
        long_text=exact.tokenizing.long_text if exact.labels.classes else None,
    )


def _texts(
    options: BuildOptions, asked: CompressOptions, exact: Manifest, points: float, watcher: Watcher
) -> tuple[list[Example], list[Example]]:
    data, kept_aside = read_examples(options, exact, watcher.step), None
    if asked.kept_aside:
        kept_aside = read_examples(replace(options, data=asked.kept_aside), exact, watcher.step)
    return share_out(data, kept_aside, points)


def _decisions(source: Source, trial: Trial, stage: EncoderStage) -> list[Decision]:
    """The original's, on the GPU if there is one."""
    from ernie_build.compress.training.trainer import exact_forward, has_gpu

    assert source.encoder
    answers = trial.answers_of(exact_forward(source.encoder)) if has_gpu() else trial.answers(stage)
    return answers.decisions


def _some(examples: list[Example]) -> list[Example]:
    return hold_out(examples, _PROOF_TEXTS)[1] or examples[:_PROOF_TEXTS]


def _trial(source: Source, manifest: Manifest, examples: list[Example]) -> Trial:
    splitter = TextSplitter(source.vocabulary.to_json(), manifest.tokenizing)
    return trial_of(manifest, splitter, examples)
