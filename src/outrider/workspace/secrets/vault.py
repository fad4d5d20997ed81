"""The secrets that are known, each with its placeholder."""

import json
import re
import threading
from collections.abc import Iterable
from urllib.parse import quote, unquote

import msgspec

from outrider.workspace.secrets.encoded import hide_encoded
from outrider.workspace.secrets.values import MIN_LENGTH, Secret, in_any_urls

PLACEHOLDER = re.compile(r"\[redacted:[^\s\[\]]+\]")
MAX_FROM_URLS = 2000  # a dump of accounts must not slow down every later step
_WORD, _RUN = re.compile(r"\w[\w+/-]{7,}"), re.compile(r"[A-Za-z\d]{8,}")
_LOOKED_UP = r"(?:\$\{?|printenv |env\w*\W{1,3}(?:get\W+)?)"  # what precedes a variable's name
_CUT = ("...", "…", "[…", " …", "… ", " [...")
_SCRAMBLED = re.compile(
    r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{7}|(?:[a-z]{1,2}[A-Z]{1,3}){3}"
)  # unlike the prefix that all of a service's keys share


class _Form(msgspec.Struct, frozen=True):
    """One way in which a secret may be written."""

    text: str
    after: str
    placeholder: str


class Vault:
    """It never forgets: a key that was moved or replaced a moment ago is still a key."""

    def __init__(self) -> None:
        self._lock = threading.Lock()  # files are read, and diffs are made, in threads
        self._seen: set[tuple[str, str]] = set()
        self._spellings: dict[tuple[str, str], str] = {}  # placeholders, by text and context
        self._placeholders: dict[str, str] = {}  # by value
        self._names: dict[str, int] = {}
        self._forms: list[_Form] = []  # longest first, as one key may hold another
        self._keys: list[_Form] = []  # those of which a part is worth hiding too
        self._joined = ""
        self._weak: dict[tuple[str, str], _Form] = {}  # by name and value

    def add(self, secrets: Iterable[Secret]) -> None:
        with self._lock:
            known = len(self._seen)
            for secret in secrets:
                self._note(secret)
            if len(self._seen) > known:
                forms = (_Form(*key, placeholder) for key, placeholder in self._spellings.items())
                self._forms = sorted(forms, key=lambda form: -len(form.text))
                self._keys = [f for f in self._forms if len(f.text) >= 16 and not f.after]
                self._joined = "\n".join(form.text for form in self._keys)

    def _note(self, secret: Secret) -> None:
        name, value, after, weak = secret
        if (value, after) in self._seen and not weak:
            return
        self._seen.add((value, after))
        if value not in self._placeholders:
            count = self._names[name] = self._names.get(name, 0) + 1
            self._placeholders[value] = f"[redacted:{name}{f'#{count}' if count > 1 else ''}]"
        placeholder = self._spellings[value, after] = self._placeholders[value]
        if weak and not after.startswith("://"):  # an address is printed whole
            self._weak[name, value] = _Form(value, "", placeholder)
        for meant in (value, unquote(value), re.sub(r"""\\(["'\\$])""", r"\1", value)):
            escaped = quote(meant, safe="", errors="replace")
            for text in (meant, escaped, json.dumps(meant)[1:-1], repr(meant)[1:-1]):
                self._spellings.setdefault((text, after), placeholder)

    def knows(self, placeholder: str) -> bool:
        return placeholder in self._placeholders.values()

    def meaning(self, placeholder: str, text: str) -> str | None:
        """What `placeholder` stands for in `text`, if that is one thing only."""
        for form in self._forms:
            if form.placeholder == placeholder and form.text in text:
                others = self.hide(text.replace(form.text, ""))
                return None if placeholder in others else form.text
        return None

    def hide(self, text: str) -> str:
        if "://" in text and "@" in text and self._names.get("URL_PASSWORD", 0) < MAX_FROM_URLS:
            self.add(in_any_urls(text))
        return hide_encoded(text, self._within, self._hide_plain) if self._forms else text

    def _hide_plain(self, text: str) -> str:
        for form in self._forms:
            if form.text in text:
                text = _replace(text, form)
        for pieces in (_WORD, _RUN) if self._keys else ():
            text = pieces.sub(self._part, text)
        return text

    def hide_named(self, text: str, command: str) -> str:
        """Even an ordinary word is the password, when the command asked for it by name."""
        for (name, _), form in list(self._weak.items()):
            if name in command and re.search(rf"{_LOOKED_UP}{re.escape(name)}\b", command):
                text = _replace(text, form)
        return text

    def _part(self, found: re.Match[str]) -> str:
        """Test runners, logs and our own pages cut long values short, at either end."""
        word, text = found[0], found.string
        if word not in self._joined:
            return word
        cut = text.startswith(_CUT, found.end()) or text.endswith(_CUT, 0, found.start())
        if (cut and len(word) > 10) or len(word) >= 24 or _SCRAMBLED.search(word):
            return next(form.placeholder for form in self._keys if word in form.text)
        return word

    def _within(self, decoded: str) -> list[str]:
        """Its placeholders, if it has a secret left to hide."""
        hidden = self._hide_plain(decoded)
        return list(dict.fromkeys(PLACEHOLDER.findall(hidden))) if hidden != decoded else []


def _replace(text: str, form: _Form) -> str:
    if len(form.text) >= MIN_LENGTH and not form.after:
        return text.replace(form.text, form.placeholder)
    before = form.after or r"(?<![A-Za-z\d])|\\[nrt]"
    ending = "(?=@)" if form.after.startswith("://") else r"(?![A-Za-z\d])"
    pattern = rf"({before}){re.escape(form.text)}{ending}"
    return re.sub(pattern, lambda found: found[1] + form.placeholder, text)
