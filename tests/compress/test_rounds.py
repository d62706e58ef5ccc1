"""The order of the rounds, with scripted verdicts and a clock that only the work moves."""

from dataclasses import replace
from unittest.mock import Mock

import pytest

from ernie_build.compress import rounds
from ernie_build.compress.journal import open_journal
from ernie_build.compress.judging import Measure
from ernie_build.compress.search import Round
from ernie_build.compress.student import Student
from tests.compress.encoders import random_encoder

ORIGINAL = random_encoder()
SECONDS = 3000


class Script:
    """The trainer, the judge and the clock. A cut removes one of the four layers."""

    def __init__(self, verdicts):
        self.now, self._verdicts, self.trained = 0, iter(verdicts), []

    def monotonic(self):
        return self.now

    def share_of_work(self, student):
        return len(student.origins) / 4

    def shrink(self, student, share):
        self.now += 10
        layers = student.encoder.layers
        return Student.copy_of(replace(ORIGINAL, layers=layers[:-1] or layers))

    def distil(self, student, seconds, done):
        self.now += seconds - done
        self.trained.append(seconds - done)
        yield seconds, lambda: student

    def try_out(self, encoder, share, staged):
        self.now += 10
        staged.mkdir()
        score = 100 if next(self._verdicts) else 0
        return Round("", share, None, 0, [Measure("F1", 100, score, 0, 1)]), staged.name


@pytest.fixture
def run(tmp_path, monkeypatch):
    with open_journal(tmp_path) as journal:

        def run(*verdicts, seconds=SECONDS):
            monkeypatch.setattr(rounds, "time", script := Script(verdicts))
            rounds.Rounds(script, script, journal, Mock(), seconds).run(ORIGINAL)
            state = journal.state
            assert not state.best or (journal.folder / state.best.folder).exists()
            return [each.share for each in state.rounds], state, script.trained

        yield run


@pytest.mark.parametrize("last_holds", [True, False])
def test_the_time_left_goes_to_the_chosen_student_which_must_hold_again(run, last_holds):
    shares, state, trained = run(True, False, False, last_holds)
    assert shares == [0.75, 0.5, 0.5, 0.75]
    assert 0.98 * SECONDS < state.seconds <= SECONDS
    assert trained[-1] > 10 * trained[0]
    assert state.best.seconds == trained[-1 if last_holds else 0]


def test_a_student_that_cannot_be_cut_again_gets_it_too(run):
    assert run(True, True, True, True)[0] == [0.75, 0.5, 0.25, 0.25]


def test_it_is_not_spent_on_a_student_that_has_had_more(run):
    assert run(False, True, False)[0] == [0.75, 0.75, 0.5]


def test_two_misses_and_nothing_that_held_end_the_run(run):
    shares, state, _ = run(False, False)
    assert len(shares) == 2 and not state.best


def test_more_minutes_buy_no_further_chance(run):
    shares = run(True, False, False, False)[0]
    assert run(seconds=10 * SECONDS)[0] == shares
