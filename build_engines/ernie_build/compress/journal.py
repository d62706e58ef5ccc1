"""What a run has done so far, kept in the user's cache so that the same command can go on."""

import fcntl
import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from ernie_build.compress.search import Round
from ernie_build.compress.student import Student
from ernie_build.encoder import Encoder
from ernie_server.errors import UserError
from ernie_server.manifest import Manifest

_FILE = "journal.json"


class Training(Struct):
    """A round that has begun and is not yet judged."""

    seconds: float
    done: float = 0


class Best(Struct):
    """The smallest student that has held the budget, as it was judged."""

    folder: str
    student: str
    manifest: Manifest
    # Of training, since its last cut.
    seconds: float


class State(Struct):
    # Of all that the result depends on. It holds none of the texts.
    fingerprint: str
    seconds: float = 0
    # What the last round took beside its training.
    overhead: float = 0
    rounds: list[Round] = []
    student: str | None = None
    training: Training | None = None
    best: Best | None = None
    # The search is over, and the last round, which cuts nothing, has begun.
    is_finishing: bool = False


class Journal:
    def __init__(self, folder: Path, fingerprint: str) -> None:
        self.folder, self.state = folder, State(fingerprint)
        with suppress(FileNotFoundError, msgspec.DecodeError):
            earlier = msgspec.json.decode((folder / _FILE).read_bytes(), type=State)
            if earlier.fingerprint == fingerprint:
                self.state = earlier

    def new_path(self) -> Path:
        return self.folder / uuid.uuid4().hex

    def student(self, original: Encoder) -> Student:
        """The one that is being trained, or between two rounds the best so far."""
        state = self.state
        name = state.student if state.training else state.best and state.best.student
        return Student.load(self.folder / name, original) if name else Student.copy_of(original)

    def save(self, student: Student | None = None) -> None:
        """Files are written under new names, so an interruption leaves the last state whole."""
        state = self.state
        if student:
            student.save(path := self.new_path())
            state.student = path.name
        (draft := self.new_path()).write_bytes(msgspec.json.encode(state))
        draft.replace(self.folder / _FILE)
        best = (state.best.folder, state.best.student) if state.best else ()
        for path in self.folder.iterdir():
            if path.name not in (_FILE, state.student, *best):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


@contextmanager
def open_journal(pipeline: Path, *inputs: object) -> Iterator[Journal]:
    """It is removed once the run has ended well."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "ernie-triton" / "compress" / _digest(str(pipeline.resolve()))[:16]
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another compress is working on {pipeline}") from None
        yield Journal(folder, _digest(inputs))
        shutil.rmtree(folder)
    finally:
        os.close(descriptor)


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(value, order="deterministic")).hexdigest()
