import base64
import json
import random
import re
import string
import subprocess
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest

import outrider
from outrider.workspace.secrets.files import MAX_FOLDERS, SecretFiles, is_secret_file
from outrider.workspace.secrets.vault import PLACEHOLDER, Vault

KEY = "fake_live_51Hx7Qp2LmZp0aB9fKq4TnW8"
PEM = "MIIEvQIBADANBgkqFAKEhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us"


def knowing(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    vault = Vault()
    SecretFiles(root, vault).look(MAX_FOLDERS)
    return vault


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        (".env", f"\ufeffSTRIPE={KEY}\r\n", KEY),
        (".env", f"STRIPE={KEY}\n".encode("utf-16"), KEY),
        ("a/b/c/.env.local", f"export A='{KEY}' # live\n", KEY),
        (".env", f"# OLD_KEY={KEY}\n", KEY),
        (".env", f"# the old one was {KEY}\n", KEY),
        ("prod.env", 'DB_PASSWORD="tr0ub#dor &3"\n', "tr0ub#dor &3"),
        (".env", "STRIPE_KEY=planted_FAKE_value\n", "planted_FAKE_value"),
        (".env", "PAYMENTS=sk_test_planted_value\n", "sk_test_planted_value"),
        (".env", "HASH_SALT=sea-salt-and-vinegar\n", "sea-salt-and-vinegar"),
        (".env", "# Note: 'quote\nDB_PASS=hunter2\n# it's\n", "hunter2"),
        (".env", "DB_PASS=hunter2\n", "hunter2"),
        (".env", "# was hunter\nDB_PASSWORD=hunter\n", "hunter"),
        (".env", "ADMIN_PIN=482913\n", "482913"),
        (".env", "API_TOKEN=abc123\n", "abc123"),
        (".env", "REDIS_URL=redis://:swordfish@cache\n", "swordfish"),
        (".pgpass", "db:5432:shop:me:Walrus\n", "Walrus"),
        ("compose.override.yml", "db:\n  POSTGRES_PASSWORD: Zx81kkPq02mm\n", "Zx81kkPq02mm"),
        (".env", "JWT_SECRET=correct horse battery\n", "correct horse battery"),
        (".env", "DATABASE_URL=postgres://shop:p%40ss-w0rd@db:5432/shop\n", "p@ss-w0rd"),
        (".env", "REDIS_URL=redis://:c4che-me!@cache\n", "c4che-me!"),
        (".env", "HOOK=https://hooks.example/T01/B02/x9Yq2LmZp0aB77\n", "x9Yq2LmZp0aB77"),
        (".env", "DSN=Server=db;Password=w1nter-sun;Pooling=true\n", "w1nter-sun"),
        (".env", f'K="-----BEGIN PRIVATE KEY-----\n{PEM}\n-----END PRIVATE KEY-----"\n', PEM),
        ("tls/site.pem", f"-----BEGIN RSA PRIVATE KEY-----\n{PEM}\n-----END RSA", PEM),
        ("service-account.json", json.dumps({"n": 1, "private_key": f"--\n{PEM}\n--"}), PEM),
        (".npmrc", f"//registry.example:4873/:_authToken={KEY}\n", KEY),
        ("config/secrets.yml", f"production:\n  mail: |\n    {KEY}\n", KEY),
        (".streamlit/secrets.toml", '[db]\npassword = "w1nter-sun"\n', "w1nter-sun"),
        ("prod.tfvars", 'db_password = "w1nter-sun"\n', "w1nter-sun"),
        ("config/master.key", "0f3a9c1d5e7b2468ace0\n", "0f3a9c1d5e7b2468ace0"),
        ("secrets/db_password", "w1nter-sun\n", "w1nter-sun"),
        (".netrc", "machine a login b password w1nter-sun\n", "w1nter-sun"),
        (".git/config", "[remote]\n\turl = https://me:w1nter-sun@git.example/a\n", "w1nter-sun"),
        (".git/config", f"[remote]\n\turl = https://{KEY}@git.example/a\n", KEY),
    ],
)
def test_a_value_is_hidden_wherever_it_turns_up(tmp_path, name, text, value):
    vault = knowing(tmp_path, {name: text})
    for shown in (value, repr(value), json.dumps(value), quote(value, safe="")):
        hidden = vault.hide(f"refused: {shown} (401)")
        assert "[redacted:" in hidden and value[-6:] not in hidden and hidden.endswith(" (401)")
        assert vault.hide(hidden) == hidden


def test_cut_short_and_encoded(tmp_path):
    text = f"PORT=8000\nNOTE=a long enough line to be wrapped by the encoder\nSTRIPE={KEY}\n"
    vault, hidden = knowing(tmp_path, {".env": text}), "[redacted:STRIPE]"
    assert vault.hide(f"'{KEY[:20]}...{KEY[-13:]}' == 1") == f"'{hidden}...{hidden}' == 1"
    assert (
        vault.hide(f"Basic {base64.b64encode(f'me:{KEY}'.encode()).decode()}") == f"Basic {hidden}"
    )
    assert vault.hide(base64.encodebytes(text.encode()).decode()).split() == [
        "[redacted:NOTE]",
        hidden,
    ]
    assert vault.hide("startswith('fake_live_')") == "startswith('fake_live_')"
    vault = knowing(tmp_path, {".env": "A_KEY=correct_horse_battery_staple"})
    assert vault.hide("correct_hors...ttery_staple") == "[redacted:A_KEY]...[redacted:A_KEY]"


WEAK = """\
# Token: get it from the dashboard
DEBUG=true
TOKEN_HEADER=authorization
PORT=5432
NODE_ENV=development
DB_USER=postgres
DB_PASSWORD=postgres
ADMIN_PASSWORD=password
SMTP_HOST=mail.corp.internal
SORT_KEY=created_at_descending
SECRET_KEY=change-me-in-production
DATABASE_URL=postgres://shop:shop@localhost:5432/shop
API_KEY=${OTHER}
"""


def test_a_word_is_hidden_only_beside_its_name(tmp_path):
    vault = knowing(tmp_path, {".env": WEAK, ".env.example": "SECRET_KEY=change-me-in-production"})
    changed = set(vault.hide(WEAK).splitlines()) - set(WEAK.splitlines())
    assert changed == {
        "DB_PASSWORD=[redacted:DB_PASSWORD]",
        "ADMIN_PASSWORD=[redacted:ADMIN_PASSWORD]",
        "TOKEN_HEADER=[redacted:TOKEN_HEADER]",
        "SMTP_HOST=[redacted:SMTP_HOST]",
        "SORT_KEY=[redacted:SORT_KEY]",
        "DATABASE_URL=postgres://shop:[redacted:DATABASE_URL]@localhost:5432/shop",
    }
    assert vault.hide("{'DB_PASSWORD': 'postgres'}") == "{'DB_PASSWORD': '[redacted:DB_PASSWORD]'}"
    source = "import postgres\nconnect(password=password, order='created_at_descending')  # shop"
    assert vault.hide(source) == source


def test_a_word_that_the_project_uses_is_hidden_only_where_it_is_the_password(tmp_path):
    files = {
        ".env": "A_PASSWORD=basket\nB_PASSWORD=walrus\n",
        "cart.py": "def total(basket): ...",
        "compose.yml": "POSTGRES_PASSWORD: walrus",
        "app.log": "tried walrus",
    }
    vault = knowing(tmp_path, files)
    assert vault.hide("basket walrus walruses") == "basket [redacted:B_PASSWORD] walruses"
    for command in ("echo ${A_PASSWORD}", "node -p process.env.A_PASSWORD", "printenv A_PASSWORD"):
        assert vault.hide_named("basket", command) == "[redacted:A_PASSWORD]"
    assert vault.hide_named("basket", "grep -r A_PASSWORD .") == "basket"


ENCODERS = [
    "base64",
    "base64 -w0 | tr +/ -_ | sed s,^,https://host/a/,",
    "base64 | sed 's/$/\\r/' | nl -w1 -s'|'",
    "base64 | tr '\\n' @ | sed 's/@/\\\\n/g'",
    "base64 -w0 | cut -c2-",
    "od",
    "od -c",
    "od -a",
    "od -b",
    "od -x",
    "od -An -c",
    "od -tu1",
    "od -Ax -tx1z",
    "od -An -tx1",
    "od -An -tx1 | tr -d ' \\n'",
]


def rows(data, size, show):
    return "\n".join(show(n, data[n : n + size]) for n in range(0, len(data), size))


def shown(part):
    return re.sub(r"[^ -~]", ".", part.decode())


def test_encoded_forms_are_hidden(tmp_path):
    password = "n0t/my p@ss!word"
    env = f"# The shop\nPORT=8000\nSTRIPE={KEY}\nDB_PASSWORD='{password}'\nDEBUG=true\n"
    vault, data = knowing(tmp_path, {".env": env}), env.encode()
    forms = [
        *(subprocess.check_output(line, shell=True, input=env, text=True) for line in ENCODERS),
        rows(data, 16, lambda n, part: f"{n:08x}: {part.hex(' ', -2):39}  {shown(part)}"),
        rows(data, 16, lambda n, part: f"{n:04x}: {part.hex(' '):47} {shown(part)}"),
        rows(data, 16, lambda n, p: f"{n:08x}  {p[:8].hex(' ')}  {p[8:].hex(' ')}  |{shown(p)}|"),
        rows(data, 30, lambda n, part: part.hex()),
        f"<Buffer {data.hex(' ')}>",
        str(list(data)),
        "".join(f"\\x{byte:02x}" for byte in data),
        "".join(f"%{byte:02x}" for byte in data),
        quote_plus(env),
        f"?state={quote(base64.b64encode(data))}&a=1",
    ]
    for form in forms:
        hidden = vault.hide(form)
        assert set(PLACEHOLDER.findall(hidden)) == {
            "[redacted:STRIPE]",
            "[redacted:DB_PASSWORD]",
        }, form
        assert len(re.findall(r"\w", PLACEHOLDER.sub("", hidden))) < 40, hidden
    login = base64.b64encode(f"me:{password}".encode()).decode()
    assert vault.hide(f"> Authorization: Basic {login}\r\n") == (
        "> Authorization: Basic [redacted:DB_PASSWORD]\r\n"
    )
    for line in ENCODERS:
        other = subprocess.check_output(line, shell=True, input=WEAK, text=True)
        assert vault.hide(other) == other


def test_ordinary_source_is_left_alone(tmp_path):
    vault = knowing(tmp_path, {".env": f"{WEAK}STRIPE={KEY}\n"})
    sources = [
        *Path(outrider.__file__).parent.rglob("*.py"),
        *Path(json.__file__).parent.glob("*.py"),
    ]
    assert len(sources) > 100
    for source in sources:
        assert vault.hide(text := source.read_text()) == text, source


@pytest.mark.parametrize(
    "url",
    [
        "postgres://user:password@localhost/db",
        "postgres://{user}:{password1}@{host}",
        "https://x:${TOKEN_2024}@git.example",
        "mysql://%s:%s@db1",
        "http://user:pass%20word@example.com",
        "http://admin:password123@example.com",
        "http://localhost:8080/@scope/name",
        "ssh://git@git.example:2222/a",
    ],
)
def test_examples_of_addresses_stay(url):
    assert Vault().hide(url) == url


def test_a_password_in_an_address_needs_no_file():
    hidden = Vault().hide("amqp://a:Zq81-vv0x@mq and https://b:n0t@the-s4me@host/x")
    assert (
        hidden
        == "amqp://a:[redacted:URL_PASSWORD]@mq and https://b:[redacted:URL_PASSWORD#2]@host/x"
    )


def test_templates_and_source_are_no_secret_files():
    for name in (".env.example", "a/.env.local.sample", "secrets.py", "secrets/a.go", "env.json"):
        assert not is_secret_file(Path(name)), name


def test_any_password_is_hidden_and_can_be_put_back(tmp_path):
    chance = random.Random(14)
    for number in range(150):
        letters = string.ascii_letters + string.digits + "!@%^&*()-_=+/.,:;?~"
        values = ["".join(chance.choices(letters, k=chance.randint(8, 40))) for _ in range(3)]
        values = [f"a{value}7" for value in values]
        mark = chance.choice(["", '"', "'"])
        text = "".join(f"P{n}_PASSWORD={mark}{value}{mark}\n" for n, value in enumerate(values))
        text += f"URL=mysql://me:{quote(values[0], safe='')}@db/shop\n"
        vault = knowing(tmp_path / str(number), {".env": text})
        hidden = vault.hide(text)
        assert not any(value[:8] in hidden or value[-8:] in hidden for value in values), text
        for placeholder in set(PLACEHOLDER.findall(hidden)):
            hidden = hidden.replace(placeholder, vault.meaning(placeholder, text))
        assert hidden == text
