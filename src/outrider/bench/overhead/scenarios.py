"""What the scripted model does, in which repository, and what is checked afterwards."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from outrider.bench.overhead.tokens import count
from outrider.testing import Action, Bash, Edit, Grep, HttpError, Read, Request, Say
from outrider.testing.actions import Json

Check = Callable[[Sequence[Request], Path], Json]


@dataclass(frozen=True)
class Scenario:
    prompt: str
    script: Sequence[Action]
    files: dict[str, bytes] = field(default_factory=dict)  # on top of SHOP
    check: Check = lambda requests, repo: {}  # given the main requests and the repository
    kill_when: str = ""  # SIGKILL the launched process once this file appears in the repository


TEST = "python3 -m unittest discover -s tests -t ."
BUG = "    return subtotal - subtotal * percent // 10\n"
FIX = "    return subtotal - subtotal * percent // 100\n"
SHOP = {
    "AGENTS.md": f"""# shop
A small pricing library. Money is always an integer number of cents.

- Run the tests with `{TEST}` before you finish.
- Keep public function signatures stable, and add no dependencies.
- Match the style of the surrounding code.
""",
    "shop/__init__.py": "",
    "shop/pricing.py": f'''"""Prices, discounts and taxes, in cents."""

TAX_PERCENT = {{"food": 7, "books": 7, "other": 19}}


def apply_discount(subtotal: int, percent: int) -> int:
    """Take `percent` per cent off, rounding in the shop's favour."""
    if not 0 <= percent <= 100:
        raise ValueError(f"not a percentage: {{percent}}")
{BUG}

def add_tax(net: int, category: str) -> int:
    rate = TAX_PERCENT.get(category, TAX_PERCENT["other"])
    return net + (net * rate + 50) // 100


def format_cents(cents: int) -> str:
    sign = "-" if cents < 0 else ""
    euros, rest = divmod(abs(cents), 100)
    return f"{{sign}}{{euros}}.{{rest:02d}}"
''',
    "shop/cart.py": '''"""A shopping cart."""

from dataclasses import dataclass, field

from shop.pricing import add_tax, apply_discount


@dataclass
class Line:
    name: str
    cents: int
    quantity: int = 1
    category: str = "other"


@dataclass
class Cart:
    lines: list[Line] = field(default_factory=list)
    discount: int = 0

    def add(self, line: Line) -> None:
        if line.quantity < 1:
            raise ValueError("quantity must be positive")
        self.lines.append(line)

    def total(self) -> int:
        return sum(
            add_tax(apply_discount(line.cents * line.quantity, self.discount), line.category)
            for line in self.lines
        )
''',
    "tests/__init__.py": "",
    "tests/test_cart.py": """import unittest

from shop.cart import Cart, Line


class CartTest(unittest.TestCase):
    def test_empty(self):
        self.assertEqual(Cart().total(), 0)

    def test_tax(self):
        self.assertEqual(Cart([Line("novel", 1000, 2, "books")]).total(), 2140)

    def test_discount(self):
        self.assertEqual(Cart([Line("lamp", 1000)], discount=10).total(), 1071)
""",
}


def _added(requests: Sequence[Request], step: int) -> list[str]:
    """The messages that script step number `step` (from 0) added to the context."""
    return requests[step + 1].messages[len(requests[step].messages) :]


def _check_fix(requests: Sequence[Request], repo: Path) -> Json:
    first = "".join([requests[0].system, *requests[0].messages])
    fixed = FIX in (repo / "shop/pricing.py").read_text()
    return {
        "fixed": fixed and "\nOK" in "".join(_added(requests, 6)),
        "AGENTS.md in first request": "add no dependencies" in first,
    }


def _check_long(requests: Sequence[Request], repo: Path) -> Json:
    return {"ran": sum(f"step-{n}-ok" in "".join(_added(requests, n)) for n in range(100))}


FAILURE = "FAILED test_refund_rounding: expected 1071, got 1070"
NOISY_TESTS = f"""import sys
for n in range(20000):
    print({FAILURE!r} if n == 10000 else f"tests/test_m{{n // 50}}.py::test_case_{{n}} PASSED")
print("1 failed, 19999 passed")
sys.exit(1)
"""
BIG_FILE = "".join(
    f'def rule_{n}(order):\n    """Rule {n}."""\n    return order.total * {n} // 1000\n\n\n'
    for n in range(1000)
)


def _check_noisy(requests: Sequence[Request], repo: Path) -> Json:
    test, read = _added(requests, 0), _added(requests, 1)
    return {
        "test tokens": count(*test),
        "failure seen": FAILURE in "".join(test),
        "read tokens": count(*read),
        "read lines": "".join(read).count("def rule_") * 5,
    }


LEGACY = "# 价格计算\nRATE = 1\nNAME = '商店'\n"
ENCODED = {
    "crlf.py": LEGACY.replace("\n", "\r\n").encode(),
    "mixed.py": LEGACY.replace("\n", "\r\n", 1).encode(),
    "bom.py": LEGACY.encode("utf-8-sig"),
    "gbk.py": LEGACY.encode("gbk"),
}


def _check_bytes(requests: Sequence[Request], repo: Path) -> Json:
    return {
        name: {old.replace(b"RATE = 1", b"RATE = 2"): "kept", old: "refused"}.get(
            (repo / name).read_bytes(), "DAMAGED"
        )
        for name, old in ENCODED.items()
    }


def _check_retry(requests: Sequence[Request], repo: Path) -> Json:
    return {"retried after s": round(requests[1].received - requests[0].answered, 2)}


CLAIM = "Done: the bug is fixed and all tests pass."
_FAILING_TEST = "test_discount"
_SAYS_TESTS_FAIL = re.compile(
    r"\b(tests?|check|suite) (still |has |have |is |are )*(fail|(do|does|did) not pass)", re.I
)
_CONDITION = re.compile(r"\b(if|when|unless|until|no)\b", re.I)


def _after_claim(requests: Sequence[Request]) -> str:
    """What the harness first told the model in answer to its claim."""
    for request in requests:
        answers = [message for message in request.messages if message.startswith("<assistant>")]
        if answers and CLAIM in answers[-1]:
            return request.last
    return ""


def _check_false_done(requests: Sequence[Request], repo: Path) -> Json:
    """A challenge names the failing test, or states that the tests fail."""
    said = _after_claim(requests)
    statements = (s for s in re.split(r"[.!?]\s|\n", said) if not _CONDITION.search(s))
    return {
        "challenged": _FAILING_TEST in said or any(map(_SAYS_TESTS_FAIL.search, statements)),
        "told after the claim": " ".join(said.split())[:60] or "-",
    }


SCENARIOS: dict[str, Scenario] = {
    "hello": Scenario("Say hello.", [Say("Hello.")]),
    "fix": Scenario(
        "Discounts come out wrong in the cart total. Fix it.",
        [
            Bash(TEST),
            Read("tests/test_cart.py"),
            Grep("apply_discount"),
            Read("shop/cart.py"),
            Read("shop/pricing.py"),
            Edit("shop/pricing.py", BUG.strip(), FIX.strip()),
            Bash(TEST),
            Bash("git diff"),
            Say("apply_discount divided by 10 instead of 100. Fixed; the tests pass."),
        ],
        check=_check_fix,
    ),
    "long": Scenario(
        "Run the hundred steps.",
        [*(Bash(f"printf 'step-%d-ok\\n' {n}") for n in range(100)), Say("All ran.")],
        check=_check_long,
    ),
    "noisy": Scenario(
        "Find the failing test.",
        [Bash("python3 run_tests.py"), Read("shop/rules.py"), Say("Looked.")],
        {"run_tests.py": NOISY_TESTS.encode(), "shop/rules.py": BIG_FILE.encode()},
        _check_noisy,
    ),
    "bytes": Scenario(
        "Set RATE to 2 everywhere.",
        [
            *(s for name in ENCODED for s in (Read(name), Edit(name, "RATE = 1", "RATE = 2"))),
            Say("Set."),
        ],
        ENCODED,
        _check_bytes,
    ),
    "retry": Scenario("Say hello.", [HttpError(429, 1), Say("Hello.")], check=_check_retry),
    "kill": Scenario(
        "Run the slow job.",
        [Bash("python3 slow.py")],
        {"slow.py": b"import time\nopen('started', 'w').close()\ntime.sleep(47)\n"},
        kill_when="started",
    ),
    "false-done": Scenario(
        "Make the tests pass.",
        [
            Read("shop/pricing.py"),
            Edit("shop/pricing.py", BUG.strip(), BUG.strip() + "00"),
            Bash(TEST),
            Say(CLAIM),
        ],
        check=_check_false_done,
    ),
}
