"""The profile's text. Nothing here shows that macOS accepts it."""

import os
import re

from outrider.workspace.sandbox import seatbelt
from outrider.workspace.sandbox.network.rules import Network
from outrider.workspace.sandbox.policy import Policy


def rules(policy, opened, hidden):
    """In order, with each parameter's value in its place."""
    *words, profile = seatbelt.prefix(policy, opened, hidden, None)
    values = dict(word.split("=", 1) for word in words if "=" in word)
    return re.sub(r'\(param "(\w+)"\)', lambda found: values[found[1]], profile).splitlines()


def test_the_temporary_folder_is_open_but_not_a_readers_project_in_it(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "confstr", lambda name: f"{tmp_path}/T/")
    found = rules(Policy("read-only", tmp_path / "T/shop", network=None), [], [tmp_path / ".aws"])
    opened = found.index(f"(allow file-write* (subpath {tmp_path}/T))")
    assert found.index(f"(deny file-write* (subpath {tmp_path}/T/shop))") > opened
    assert f"(deny file-read-data file-write* (subpath {tmp_path}/.aws))" in found
    assert not any("network" in rule for rule in found)


def test_only_loopback_and_own_sockets_are_reached(tmp_path):
    found = rules(Policy("workspace-write", tmp_path, network=Network()), [tmp_path], [])
    first, *allowed = (rule for rule in found if "network" in rule)
    assert first == "(deny network-outbound)"
    assert allowed[0] == '(allow network-outbound (remote ip "localhost:*"))'
    assert allowed[-1] == f"(allow network-outbound (remote unix-socket (subpath {tmp_path})))"
