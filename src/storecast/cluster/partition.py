"""The series that share a value of the partition columns."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from storecast.cluster.splitting import Key, Piece
from storecast.core.errors import InputError, NothingLeft
from storecast.core.labels import described


@dataclass(frozen=True, eq=False)
class Partition:
    number: int  # in the order of the keys
    by: tuple[str, ...]
    key: Key
    pieces: tuple[Piece, ...] = ()  # of the sales until those have been read, and then of the plan

    def __str__(self) -> str:
        return described(self.by, self.key)

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)


@contextmanager
def about(partition: Partition) -> Iterator[None]:
    try:
        yield
    except NothingLeft:
        raise
    except InputError as error:
        raise InputError(f"in the partition {partition}, {error}") from None
