"""Cut, train and judge, round after round, until the search or the time is over."""

import ctypes
import time
from typing import TYPE_CHECKING, Protocol

from ernie_build.compress import search
from ernie_build.compress.candidates import Candidates
from ernie_build.compress.journal import Best, Journal, Training
from ernie_build.compress.search import Round
from ernie_build.compress.student import Student
from ernie_build.encoder import Encoder
from ernie_server.errors import UserError

if TYPE_CHECKING:
    from ernie_build.compress.training.trainer import Trainer

_SECONDS_BETWEEN_SAVES = 60
# A cut that leaves more than this of the work has met the smallest shape that there is.
_USEFUL_CUT = 0.95


class Watcher(Protocol):
    def step(self, what: str) -> None: ...

    def clock(self, seconds: float) -> None:
        """How much of the time is spent, earlier runs included."""

    def judged(self, tried: Round) -> None: ...


class Rounds:
    def __init__(
        self,
        trainer: "Trainer",
        candidates: Candidates,
        journal: Journal,
        watcher: Watcher,
        seconds: float,
    ) -> None:
        self._trainer, self._candidates, self._watcher = trainer, candidates, watcher
        self._journal, self._state, self._seconds = journal, journal.state, seconds
        self._start = time.monotonic() - journal.state.seconds

    def run(self, original: Encoder) -> None:
        state = self._state
        while True:
            started, student = self._now(), self._journal.student(original)
            if not state.training:
                if state.is_finishing or not (begun := self._cut(student) or self._finish(student)):
                    return
                student = begun
            cutting = self._now() - started
            student = self._train(student)
            started = self._now()
            try:
                self._judge(student)
            except UserError as error:
                if not state.best:
                    raise
                self._tell(f"it cannot be served, so the search ends ({error})")
                return
            state.overhead = cutting + self._now() - started
            self._save()
            self._watcher.judged(state.rounds[-1])

    def _cut(self, student: Student) -> Student | None:
        state, trainer = self._state, self._trainer
        share = search.next_share(state.rounds)
        seconds = search.training_seconds(state.rounds, self._left(), state.overhead)
        if share is None or seconds is None:
            return None
        self._tell(f"cutting to {share:.0%} of the work")
        before, student = trainer.share_of_work(student), trainer.shrink(student, share)
        if trainer.share_of_work(student) > _USEFUL_CUT * before:
            return None
        state.training = Training(seconds)
        self._save(student)
        return student

    def _finish(self, student: Student) -> Student | None:
        state, left = self._state, self._left()
        seconds = state.best and search.finishing_seconds(state.best.seconds, left, state.overhead)
        if not seconds:
            return None
        self._tell("no more cuts, so the smallest that held gets the time that is left")
        state.training, state.is_finishing = Training(seconds), True
        self._save(student)
        return student

    def _train(self, student: Student) -> Student:
        training = self._state.training
        assert training
        # A resumed run may have been given less time.
        left = self._left() - self._state.overhead
        training.seconds = min(training.seconds, training.done + left)
        if training.done >= training.seconds:
            return student
        self._tell(f"distilling for {training.seconds - training.done:.0f} s")
        saved = training.done
        for done, trained in self._trainer.distil(student, training.seconds, training.done):
            self._watcher.clock(self._now())
            if done >= min(training.seconds, saved + _SECONDS_BETWEEN_SAVES):
                student, training.done, saved = trained(), done, done
                self._save(student)
        return student

    def _judge(self, student: Student) -> None:
        self._tell("judging it as it would be served")
        state, staged = self._state, self._journal.new_path()
        share = self._trainer.share_of_work(student)
        tried, manifest = self._candidates.try_out(student.encoder, share, staged)
        if tried.holds:
            assert state.student and state.training
            state.best = Best(staged.name, state.student, manifest, state.training.done)
        state.rounds, state.training = [*state.rounds, tried], None

    def _tell(self, what: str) -> None:
        self._watcher.clock(self._now())
        self._watcher.step(f"Round {len(self._state.rounds) + 1}: {what}")

    def _save(self, student: Student | None = None) -> None:
        self._state.seconds = self._now()
        self._journal.save(student)
        # Tensors of ever new shapes leave gigabytes of holes in the heap, which glibc would keep.
        ctypes.CDLL(None).malloc_trim(0)

    def _left(self) -> float:
        return self._seconds - self._now()

    def _now(self) -> float:
        return time.monotonic() - self._start
