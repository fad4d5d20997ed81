"""The network rules. `test_in_namespace.py` runs these, as they need a network of their own."""

import contextlib
import os
import re
import shlex
import socket
import socketserver
import struct
import sys
import threading

import pytest
from confinement import each_sandbox, use
from world import call

from outrider.core.results import ALLOW, FOR_SESSION, REFUSE
from outrider.testing import Say
from outrider.workspace.sandbox.network.rules import Network
from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.shell.once import run_once

FAR = "192.0.2.9"  # every name is here, as registries and strangers may share an address


class Web(socketserver.StreamRequestHandler):
    """A site, and a proxy that answers for every site itself."""

    def handle(self):
        if self.rfile.peek(1)[:1] == b"\5":
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\5\0")
            if not (head := self.rfile.read(5)):
                return
            self.server.seen.append(f"SOCKS {self.rfile.read(head[4] + 2)[:-2].decode()}")
            self.wfile.write(b"\5\0\0\1" + bytes(6))
        while line := self.rfile.readline().decode():
            self.server.seen.append(" ".join(line.split()[:2]))
            while self.rfile.readline().strip():
                pass
            body = b"" if line.startswith("CONNECT") else b"Content-Length: 6\r\n\r\nserved"
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\n" + (body or b"\r\n"))


class Names(socketserver.BaseRequestHandler):
    def handle(self):
        query, server = self.request
        name = query[12 : query.index(0, 12)]
        self.server.seen.append(re.sub(rb"[\0-\x1f]", b".", name).decode().strip("."))
        question = query[12 : 17 + len(name)]
        record = struct.pack("!HHHIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(FAR)
        count = question.endswith(b"\0\1\0\1")
        head = query[:2] + struct.pack("!5H", 0x8180, 1, count, 0, 0)
        server.sendto(head + question + record * count, self.client_address)


@pytest.fixture
def listen():
    """Starts a server, and gives the list of what it is sent."""
    assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == []

    def listen(address, handler=Web):
        kind = socketserver.ThreadingTCPServer
        if isinstance(address, str):
            kind = socketserver.ThreadingUnixStreamServer
        elif handler is Names:
            kind = socketserver.UDPServer
        options = {"allow_reuse_address": True, "daemon_threads": True}
        server = stack.enter_context(type("Server", (kind,), options)(address, handler))
        server.seen = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        stack.callback(server.shutdown)
        return server.seen

    with contextlib.ExitStack() as stack:
        yield listen


@pytest.fixture(autouse=True)
def looked_up(listen, monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    return listen(("127.0.0.53", 53), Names)


class Allowing(Network):
    def __init__(self, *allowed):
        super().__init__()
        self.patterns = lambda: allowed


@pytest.fixture
def run(sandbox, workspace, tmp_path):
    async def run(command, *allowed):
        policy = Policy("workspace-write", workspace, network=Allowing(*allowed))
        ran = await run_once(
            command, policy, cwd=workspace, env=os.environ, scratch=tmp_path / "s", timeout=120
        )
        run.refused = sorted(map(str, policy.network.refused))
        return ran.output.read_text()

    return run


def python(code):
    return shlex.join([sys.executable, "-S", "-c", f"from socket import *\n{code}"])


def get(*urls, options=""):
    return "; ".join(f"curl -fs {options} {url} || printf refused; echo" for url in urls)


async def test_loopback_registries_and_mirrors_and_nothing_else(run, listen, looked_up, tmp_path):
    seen, mirror = listen(("0.0.0.0", 80)), listen((FAR, 8081))
    (tmp_path / ".npmrc").write_text("registry=http://mirror.test:8081/\n#a=http://other.test/\n")
    reached = ["localhost/a", "127.0.0.1/b", "pypi.org/c", "mirror.test:8081/d"]
    refused = ["key.other.test", "listed.test", FAR, f"[::ffff:{FAR}]", "mirror.test"]
    assert (await run(get(*reached, *refused))).split() == ["served"] * 4 + ["refused"] * 5
    assert (seen, mirror) == (["GET /a", "GET /b", "GET /c"], ["GET /d"])
    assert set(looked_up) == {"pypi.org", "mirror.test"}
    assert run.refused == [f"{FAR}:80", "key.other.test:0", "listed.test:80", "mirror.test:80"]


async def test_allowed_hosts_need_no_proxy_variable(run, listen):
    listen(("0.0.0.0", 5432))
    hosts = ["db.test", "a.wild.test", "listed.test", "192.0.2.20", "port.test", "notwild.test"]
    script = f"""for host in {hosts}:
        try: create_connection((host, 5432), 60).close(); print(host)
        except OSError: pass"""
    allowed = ["db.test:5432", "*.wild.test", "listed.test", "192.0.2.16/28", "port.test:80"]
    assert (await run(python(script), *allowed)).split() == hosts[:4]


async def test_datagrams_stay_on_loopback(run, looked_up):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("0.0.0.0", 8125))
        script = f"""for host in "{FAR}", "127.0.0.1":
            s, to, data = socket(type=SOCK_DGRAM), (host, 8125), host.encode()
            for send in (lambda: s.sendto(data, to), lambda: s.sendmsg([data], [], 0, to),
                         lambda: (s.connect(to), s.send(data))):
                try: send()
                except OSError as error: print(error.strerror)"""
        assert await run(python(script)) == "Network is unreachable\n" * 3
        assert [server.recv(99) for _ in range(3)] == [b"127.0.0.1"] * 3


@pytest.mark.parametrize("proxy", ["127.0.0.1", "proxy.test"])
async def test_the_users_proxy_carries_only_what_is_allowed(run, listen, monkeypatch, proxy):
    seen = listen(("0.0.0.0", 3128))
    monkeypatch.setenv("http_proxy", f"http://{proxy}:3128")
    ways = ["", "--proxytunnel", f"-x socks5h://{proxy}:3128", f"-x socks5://{proxy}:3128"]
    script = "; ".join(get("pypi.org/a", "other.test/b", options=way) for way in ways)
    script += "; " + get("pypi.org/kept other.test/alive")
    assert (await run(script)).split() == ["served", "refused"] * 4 + ["servedrefused"]
    tunnels = ["CONNECT pypi.org:80", "GET /a", *["SOCKS pypi.org", "GET /a"] * 2]
    assert seen == ["GET http://pypi.org/a", *tunnels, "GET http://pypi.org/kept"]


async def test_sockets_of_services_ask_and_those_of_databases_do_not(run, listen, tmp_path):
    with contextlib.chdir(tmp_path):  # a socket's path must be short
        docker, abstract = listen("docker.sock"), listen("\0bus")
        listen(".s.PGSQL.5432")
    script = "ln -sf ../docker.sock mysql.sock; " + "; ".join(
        get("localhost", options=f"--unix-socket {path}")
        for path in ("../.s.PGSQL.5432", "../docker.sock", "mysql.sock")
    )
    script += "; " + get("localhost", options="--abstract-unix-socket bus")
    assert (await run(script)).split() == ["served"] + ["refused"] * 3
    assert (docker, abstract, run.refused) == ([], [], [f"{tmp_path}/docker.sock", "@bus"])
    assert (await run(script, f"{tmp_path}/docker.sock", "@bus")).split() == ["served"] * 4


async def test_a_commands_own_servers_are_reached(run):
    script = """for family, address in [(AF_UNIX, "own"), (AF_UNIX, "\\0own"), (AF_INET, ("192.0.2.1", 8100))]:
        server, client = socket(family), socket(family)
        server.bind(address); server.listen(); client.connect(address); print("ok")
try: create_connection(("127.0.0.1", 82))
except ConnectionRefusedError: print("closed")"""  # noqa: E501
    assert (await run(python(script))).split() == ["ok", "ok", "ok", "closed"]


@each_sandbox
def test_with_nobody_there(world, listen, looked_up, backend):
    use(backend, world.setenv)
    seen = listen((FAR, 80))
    fetch = call("web_fetch", url="http://docs.test/key")
    tricky = call("web_fetch", url="http://docs.test\\@pypi.org/")
    curl = call("bash", command="curl -s api.test/a; curl -s mine.test/b")
    world.serve([curl, fetch, tricky, Say("Done."), curl, Say("Done."), curl, Say("Done.")])
    world.configure('allowed_hosts = ["mine.test"]')
    result = world.json("run", "Go.")
    command, fetched, odd = (request.last for request in world.requests[1:])
    assert "--allow-host api.test" in command and "allowed_hosts" in command
    assert "--allow-host docs.test" in fetched and "no login" in odd
    assert "api.test, docs.test" in result["warnings"][0]
    assert (seen, set(looked_up)) == (["GET /b"], {"mine.test"})

    assert world.json("run", "Again.", "--allow-host", "api.test")["warnings"] == []
    assert seen[1:] == ["GET /a", "GET /b"]
    world.configure('network = "open"')
    assert world.run().warnings == [] and seen[3:] == ["GET /a", "GET /b"]


@each_sandbox
def test_the_user_is_asked_while_the_command_waits(world, listen, looked_up, backend):
    use(backend, world.setenv)
    seen, asked = listen((FAR, 80)), []
    answers = {"once.test": ALLOW, "kept.test": FOR_SESSION, "no.test": REFUSE}
    command = "; ".join(f"curl -s {host}/{host} {host}/{host}" for host in answers)
    world.serve([call("bash", command=command)] * 2 + [Say("Done.")])

    def answer(question):
        assert question.detail == command
        asked.append(question.covers[0].removeprefix("reach "))
        return answers[asked[-1]]

    assert world.run(ask=answer).warnings == []
    assert asked == ["once.test", "kept.test", "no.test", "once.test"]
    assert seen == (["GET /once.test"] * 2 + ["GET /kept.test"] * 2) * 2
    assert "no.test" not in looked_up and "user refused no.test" in world.requests[1].last
