from dataclasses import replace

import pytest

from ernie_build.compress.journal import Best, Training, open_journal
from ernie_build.compress.student import Student
from ernie_server.errors import UserError
from tests.compress.encoders import random_encoder


def interrupted_run(pipeline, *inputs):
    """The seconds that it found already spent."""
    with pytest.raises(KeyboardInterrupt), open_journal(pipeline, *inputs) as journal:
        found = journal.state.seconds
        journal.state.seconds += 5
        journal.save(Student.copy_of(random_encoder()))
        assert len(list(journal.folder.iterdir())) == 2
        raise KeyboardInterrupt
    return found


def test_only_the_same_inputs_resume(tmp_path):
    runs = [("texts", 1), ("texts", 1), ("texts", 2), ("texts", 1)]
    assert [interrupted_run(tmp_path, *inputs) for inputs in runs] == [0, 5, 0, 0]


def test_a_round_goes_on_with_its_own_student_and_the_next_starts_from_the_best(tmp_path):
    original = random_encoder()

    def with_layers(count):
        return Student.copy_of(replace(original, layers=original.layers[:count]))

    with open_journal(tmp_path) as journal:
        state = journal.state
        journal.save(with_layers(3))
        assert len(journal.student(original).origins) == 4
        state.best, state.training = Best("", state.student, None, 0), Training(1)
        journal.save(with_layers(2))
        assert len(journal.student(original).origins) == 2
        state.training = None
        assert len(journal.student(original).origins) == 3


def test_two_runs_do_not_share_a_pipeline(tmp_path):
    with open_journal(tmp_path) as journal:
        with pytest.raises(UserError, match="another compress"), open_journal(tmp_path):
            pass
        assert journal.folder.exists()
    assert not journal.folder.exists()
