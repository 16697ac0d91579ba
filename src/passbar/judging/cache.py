"""Valid verdicts, kept so that none is paid for twice. A cache that fails only misses."""

import sqlite3
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from passbar import redaction
from passbar.model import Score

KEPT_DAYS = 30
KEPT_ENTRIES = 200_000
_DAY = 86_400
_SETUP = """
pragma journal_mode = wal;
pragma synchronous = off;
create table if not exists verdicts (key text primary key, score blob not null, used integer not null);
create index if not exists by_use on verdicts (used);
"""


class VerdictCache:
    def __init__(self, path: Path) -> None:
        self._today = int(time.time() // _DAY)
        self._database = sqlite3.connect(":memory:")
        # Once more after a damaged file is thrown away.
        for _ in range(2):
            try:
                self._database = sqlite3.connect(path, timeout=1, isolation_level=None)
                self._database.executescript(_SETUP)
                break
            except sqlite3.OperationalError:
                break
            except sqlite3.DatabaseError:
                self._database.close()
                with suppress(OSError):
                    path.unlink()

    def get(self, key: str) -> Score | None:
        with suppress(sqlite3.Error, msgspec.DecodeError):
            for score, used in self._database.execute(
                "select score, used from verdicts where key = ?", [key]
            ):
                if used < self._today:
                    self._database.execute("update verdicts set used = ? where key = ?", [self._today, key])
                return msgspec.json.decode(score, type=Score)
        return None

    def put(self, key: str, score: Score) -> None:
        row = [key, redaction.redacted_json(score), self._today]
        with suppress(sqlite3.Error):
            self._database.execute("replace into verdicts values (?, ?, ?)", row)

    async def close(self) -> None:
        oldest = "select key from verdicts order by used desc limit -1 offset ?"
        with suppress(sqlite3.Error):
            self._database.execute(
                f"delete from verdicts where used < ? or key in ({oldest})",
                [self._today - KEPT_DAYS, KEPT_ENTRIES],
            )
        self._database.close()
