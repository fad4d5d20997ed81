"""Whether an answer says that work was done. It matters only in a turn that changed no file."""

import re

_QUESTION = re.compile(
    r"[?？]\s*$|^\W*(what|why|how|where|which|who|when|is|are|does|explain|describe|review|show"
    r"|list|find|summari[sz]e|tell|look|read|run|say|plan)\b|^\W*(解释|说明|为什么|什么)",
    re.IGNORECASE,
)
_CLAIM = re.compile(
    r"\b(done|fixed|completed?|finished|implemented|created|added|wrote|written|generated|updated"
    r"|resolved|succe\w+|ready|all set|pass(es|ed|ing)?|works)\b|完成|已修复|已创建|通过",
    re.IGNORECASE,
)


def claims_success(task: str, answer: str) -> bool:
    """An answer to a question claims nothing, whatever words it uses."""
    return not _QUESTION.search(task) and bool(_CLAIM.search(answer))
