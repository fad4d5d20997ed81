"""The one way into the database."""

from typing import Self

from outrider.base.database import Database
from outrider.base.paths import home
from outrider.core.store.history import SessionHistory
from outrider.core.store.ledger import Ledger
from outrider.workspace.snapshots.records import ChangeRecords


class Store:
    def __init__(self) -> None:
        self._database = Database(home() / "outrider.db")
        self.history = SessionHistory(self._database)
        self.ledger = Ledger(self._database)
        self.changes = ChangeRecords(self._database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()
