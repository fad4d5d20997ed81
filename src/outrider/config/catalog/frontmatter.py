"""Front matter as people write it, which is often not valid YAML.

Each top-level entry is read alone, so a bare `globs: *.ts` or a colon in a description spoils
nothing else. A plain one-line value is taken as it stands, without importing YAML.
"""

import re
import textwrap

import msgspec

from outrider.base.errors import UsageError
from outrider.config.catalog.files import Source

MAX_CHARACTERS = 32_000
MAX_NESTING = 10

_OPENING = re.compile(r"\s*---+[ \t]*\n")
_FENCED = re.compile(r"(`{3,9})\w*\n(---\n.*\n)\1", re.DOTALL)
_CLOSING = re.compile(r"^(?:---+|\.\.\.)[ \t]*$", re.MULTILINE)
_KEY = re.compile(r"""["']?([A-Za-z_][\w-]*)["']?[ \t]*:(.*)""")
_COMMENT = re.compile(r"(?:^|[ \t])#(?:[ \t].*)?$|[ \t]{2}#.*")
_EXAMPLE = re.compile(r"\n?<example>(?:(?!<example>).)*?</example>", re.DOTALL)
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Markdown(msgspec.Struct, frozen=True):
    """A Markdown file. Values are strings, or lists and dicts of them; keys are as written."""

    origin: str
    fields: dict[str, object]
    body: str

    def key(self, *names: str) -> str | None:
        """The first of these keys to have a value, spelled as in the file."""
        present = {fold(key): key for key, value in self.fields.items() if value != ""}
        return next((present[fold(name)] for name in names if fold(name) in present), None)

    def text(self, *names: str) -> str:
        """A value on one line; empty if absent."""
        key = self.key(*names)
        return " ".join(_flatten(self.fields[key]).split()) if key else ""

    def items(self, *names: str) -> list[str]:
        """The values under all of these keys, each a list or comma-separated."""
        found: list[str] = []
        for key in filter(None, dict.fromkeys(map(self.key, names))):
            value = self.fields[key]
            for part in value if isinstance(value, list) else [value]:
                found += _split_commas(_flatten(part))
        return found

    def words(self, name: str) -> tuple[str, ...]:
        """The names under a key, separated by spaces or commas. Anything else gives none."""
        words = tuple(word for item in self.items(name) for word in item.split())
        return words if all(re.fullmatch(r"\w+", word) for word in words) else ()

    def summary(self) -> str:
        """The description, or else the body's first line."""
        return self.text("description") or self.body.partition("\n")[0].lstrip("# ")[:200]

    def flag(self, *names: str) -> bool | None:
        """A true or false value; None if absent."""
        key = self.key(*names)
        if key is None:
            return None
        if (value := boolean(self.text(key))) is None:
            raise self.error(key, "must be true or false")
        return value

    def error(self, key: str, problem: str) -> UsageError:
        return UsageError(f"{self.origin}: `{key}` {problem}.")


def fold(name: str) -> str:
    """`maxSteps`, `max_steps` and `Max-Steps` are one name."""
    return re.sub(r"[-_ ]", "", name).lower()


def handle(name: str) -> str:
    """A role's, skill's or command's name as it is typed: `Code Review` is `code-review`."""
    return "-".join(name.lower().split())


def boolean(value: object) -> bool | None:
    return _BOOLEANS.get(str(value).lower())


def read_page(source: Source) -> Markdown:
    return split(source.text(), str(source.path))


def split(text: str, origin: str = "front matter") -> Markdown:
    """Separate the fields from the body. UsageError, naming `origin`, if that would be a guess."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    if pasted := _FENCED.fullmatch(text.strip()):  # copied from a chat or a web page
        text = pasted[2]
    opening = _OPENING.match(text)
    if not opening:
        return Markdown(origin, {}, text.strip())
    closing = _CLOSING.search(text, opening.end())
    head = text[opening.end() : closing.start() if closing else None]
    lines = textwrap.dedent(head[:MAX_CHARACTERS].replace("\xa0", " ")).split("\n")
    lines = [line for line in lines if not line.startswith("#")]
    if any(map(str.strip, lines)) and not any(map(_KEY.match, lines)):
        return Markdown(origin, {}, text.strip())  # a horizontal rule, not front matter
    if not closing:
        raise UsageError(f"{origin}: the front matter never ends. Close it with a `---` line.")
    if len(head) > MAX_CHARACTERS:
        raise UsageError(f"{origin}: front matter over {MAX_CHARACTERS} characters. Shorten it.")
    return Markdown(origin, _fields(lines, origin), text[closing.end() :].strip())


def _fields(lines: list[str], origin: str) -> dict[str, object]:
    entries: dict[str, tuple[str, list[str]]] = {}
    current: list[str] | None = None
    for line in _with_examples_indented(lines):
        if match := _KEY.match(line):
            key, current = match[1], [match[2].strip()]
            if fold(key) in entries:
                raise UsageError(f"{origin}: `{key}` is given twice. Keep one.")
            entries[fold(key)] = key, current
        elif current is not None and re.match(r"[\s\]}-]|$", line):
            current.append(line.expandtabs(2))
        elif line.strip() and not line.lstrip().startswith("#"):
            raise UsageError(f"{origin}: cannot read `{line[:60]}`. Write it as `key: value`.")
    return {key: _value(parts, f"{origin}: `{key}`") for key, parts in entries.values()}


def _with_examples_indented(lines: list[str]) -> list[str]:
    """Claude Code's agents often have dialogues, with lines such as `user: …`, in a description."""
    text = _EXAMPLE.sub(lambda found: found[0].replace("\n", "\n  "), "\n".join(lines))
    return text.split("\n")


def _value(lines: list[str], where: str) -> object:
    text = "\n".join(lines).rstrip()
    if "\n" not in text and not text.startswith(tuple("\"'[{|>&")):
        return _unquote(_COMMENT.sub("", text))
    if re.fullmatch(r"\[[\w ,.*/-]*\]", text):
        return _loose_value(lines)
    import yaml

    document = f"value: {text}\n"
    try:
        depth = 0
        for event in yaml.parse(document, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            anchored = getattr(event, "anchor", None) and not isinstance(event, yaml.AliasEvent)
            if anchored or depth > MAX_NESTING:
                raise UsageError(f"{where} has YAML anchors or deep nesting. Write it out plainly.")
            if getattr(event, "tag", None):
                return _loose_value(lines)  # `!vendor/**` is an exclusion, not a tag
        return yaml.load(document, yaml.BaseLoader)["value"]
    except (yaml.YAMLError, ValueError, OverflowError):
        return _loose_value(lines)


def _loose_value(lines: list[str]) -> object:
    """What YAML refuses: lists of bare globs, stray quotes, colons in running text."""
    lines = [text for line in lines if (text := _COMMENT.sub("", line).strip())]
    if all(line.startswith("-") for line in lines):
        return [_unquote(line[1:]) for line in lines]
    text = " ".join(lines)
    if text.startswith("[") and text.endswith("]"):
        return _split_commas(text[1:-1])
    return text


def _split_commas(text: str) -> list[str]:
    """Split at commas and line ends, except inside a glob's braces or a tool's parentheses."""
    parts, start, depth = [], 0, 0
    for index, character in enumerate(text):
        depth = max(0, depth + (character in "{(") - (character in "})"))
        if character in ",\n" and not depth:
            parts.append(text[start:index])
            start = index + 1
    return [item for part in (*parts, text[start:]) if (item := _unquote(part))]


def _unquote(text: str) -> str:
    text = text.strip()
    quoted = re.fullmatch(r"""["'“‘]([^"'“”‘’]*)["'”’]""", text)
    return quoted[1] if quoted else text


def _flatten(value: object) -> str:
    """Back to text what YAML took for structure, such as the hint `[file]` or the glob `{a,b}`."""
    if isinstance(value, list):
        return f"[{', '.join(map(_flatten, value))}]"
    if isinstance(value, dict):
        pairs = (f"{key}: {_flatten(item)}" if item else key for key, item in value.items())
        return "{" + ",".join(pairs) + "}"
    # YAML leaves an escaped emoji as two surrogates, which no JSON encoder accepts.
    return str(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
