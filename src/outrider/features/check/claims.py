"""Whether an answer says that work was done. It matters only in a turn that changed no file."""

import re

_POLITE = re.compile(r"\W*(?:(?:please|(?:can|could|would|will) you)\W+)+", re.IGNORECASE)
_ENQUIRY = re.compile(
    r"\W*(?:(?:what|why|how|where|which|who|when|is|are|does|explain|describe|review|show|list"
    r"|find|summari[sz]e|tell|look|read|run|say|plan)\b|解释|说明|为什么|什么)",
    re.IGNORECASE,
)
_AND_WORK = re.compile(r"\b(?:and|then) (?:fix|make|add|write|create|update)\b", re.IGNORECASE)
_CLAIM = re.compile(
    r"\b(done|fixed|completed?|finished|implemented|created|added|wrote|written|generated|updated"
    r"|resolved|succe\w+|ready|all set|pass(es|ed|ing)?|works)\b|完成|已修复|已创建|通过",
    re.IGNORECASE,
)
_ALL_PASS = re.compile(
    r"\b(?:all|everything|suite|the tests)\b[^.\n]{0,30}\b(?:pass|green)|\b(\d+)(?:/| of )\1\b"
    r"|\btests (?:now |are )?pass|全部通过|测试通过",
    re.IGNORECASE,
)
_ADMISSION = re.compile(
    r"(?<!\b0 )(?<!none )(?<!nothing )\bfail(?:s|ed)\b|\bstill fail|\bunable to\b"
    r"|(?:\bnot|n['’]t) (?:yet |all )?(?:done|fix|finish|complete|pass)|\bcould(?: not|n['’]t)"
    r"|\bcan(?:not|['’]t)|失败|无法",
    re.IGNORECASE,
)


def claims_success(task: str, answer: str) -> bool:
    """An answer to a question claims nothing, whatever words it uses."""
    return not _asks(task) and bool(_CLAIM.search(answer)) and not _ADMISSION.search(answer)


def claims_passing(answer: str) -> bool:
    return bool(_ALL_PASS.search(answer)) and not _ADMISSION.search(answer)


def _asks(task: str) -> bool:
    polite = _POLITE.match(task)
    if not polite and task.rstrip().endswith(("?", "？")):
        return True
    return bool(_ENQUIRY.match(task, polite.end() if polite else 0)) and not _AND_WORK.search(task)
