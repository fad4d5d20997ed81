"""The one way into the database."""

from typing import Self

from outrider.paths import home
from outrider.store.changes import Changes
from outrider.store.database import Database
from outrider.store.history import History
from outrider.store.ledger import Ledger


class Store:
    def __init__(self) -> None:
        self._database = Database(home() / "outrider.db")
        self.history = History(self._database)
        self.ledger = Ledger(self._database)
        self.changes = Changes(self._database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()
