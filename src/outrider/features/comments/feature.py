"""Names the filler comments that an edit adds, and the comments that it drops."""

import asyncio
from collections.abc import Sequence

from outrider.base.errors import ToolError
from outrider.base.phrases import capped
from outrider.core.feature import Feature
from outrider.core.tool import Call
from outrider.workspace.editing.change import Change

MAX_QUOTED = 5


class Comments(Feature):
    async def before_edit(self, call: Call, changes: Sequence[Change]) -> None:
        if self.session.config.comments != "reject":
            return
        filler, _ = await asyncio.to_thread(self._review, changes)
        if filler:
            raise ToolError(
                "Nothing was written: these new comments are filler. Repeat the edit without "
                f"them, or have them say why.\n{filler}"
            )

    async def after_edit(self, call: Call, changes: Sequence[Change]) -> str | None:
        if self.session.config.comments == "off":
            return None
        filler, removed = await asyncio.to_thread(self._review, changes)
        notes = [
            filler and f"These new comments are filler; delete them or say why:\n{filler}",
            removed and f"This removed comments; restore any that still hold:\n{removed}",
        ]
        return "\n".join(filter(None, notes))

    def _review(self, changes: Sequence[Change]) -> tuple[str, str]:
        from outrider.features.comments.review import review

        reviews = [(self.session.workspace.name(change.path), review(change)) for change in changes]
        filler = [f"{name}: {text}" for name, found in reviews for text in found.filler]
        removed = [f"{name}: {text}" for name, found in reviews for text in found.removed]
        return capped(filler, MAX_QUOTED), capped(removed, MAX_QUOTED)
