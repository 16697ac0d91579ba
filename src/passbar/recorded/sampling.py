"""`--sample`: a part of the traffic that is as good as random, and the same every time."""

import heapq
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import NamedTuple, Protocol, TypeVar

from passbar import jsondata
from passbar.errors import UsageError


class _Placed(Protocol):
    @property
    def file(self) -> str: ...

    @property
    def key(self) -> str: ...


T = TypeVar("T", bound=_Placed)


class Sample(NamedTuple):
    size: int | None = None
    share: float = 1.0

    @classmethod
    def parse(cls, written: str) -> "Sample":
        if re.fullmatch(r"[1-9][0-9]{0,17}", written):
            return cls(size=int(written))
        if re.fullmatch(r"[0-9]*\.?[0-9]+%?", written):
            share = float(written[:-1]) / 100 if written.endswith("%") else float(written)
            if 0 < share <= 1:
                return cls(share=share)
        raise UsageError(f"--sample cannot be {written!r}", "give a count such as 500, or a share such as 5%")

    def of(self, items: Iterable[T]) -> Iterator[T]:
        """In their own order."""
        if self.size is None:
            return (item for item in items if self.share == 1 or _lot(item) < self.share)
        drawn = heapq.nsmallest(self.size, enumerate(items), key=lambda pair: _lot(pair[1]))
        return (item for _, item in sorted(drawn, key=lambda pair: pair[0]))


def _lot(item: _Placed) -> float:
    name = f"{PurePath(item.file).name}:{item.key}"
    return int(jsondata.digest(name.encode(errors="replace")), 16) / 2**64
