"""A rule that denies reading holds for what a command goes on to open."""

import os
import re

import pytest
from confinement import each_sandbox, use

from outrider.testing import Bash, Say


@each_sandbox
def test_commands_cannot_read_what_a_rule_denies(quick, backend):
    use(backend, quick.setenv)
    (outside := quick.folder / "diary").write_text("FOUND outside")
    closed = dict.fromkeys(("hr/pay.csv", "a/b.pem", "theirs.txt"), "FOUND closed")
    quick.write(closed | {"open.txt": "FOUND open", "node_modules/ca.pem": "FOUND package"})
    quick.write({".claude/settings.json": '{"permissions": {"deny": ["Read(./theirs.txt)"]}}'})
    for name in closed:  # older than git's index, so that git need not read them
        os.utime(quick.project / name, (1000, 1000))
    quick.commit()
    (quick.project / "link").symlink_to("hr")
    quick.configure(f"reading = {{deny = ['hr/', '*.pem', '/{outside}']}}")
    quick.write(
        {"show.sh": f"cat link/* {outside}; cd a; cat ../a/b*; printf FOUND > c.pem; cat c*"}
    )
    work = "echo new > made; cat made; git add made; git status -suno; ls hr"
    quick.serve([*map(Bash, ("grep -rh ^FOUND .", "sh show.sh", work)), Say("Done.")])
    quick.run(no_check=True)
    searched, shown, worked = (request.last for request in quick.requests[1:])
    assert sorted(re.findall("FOUND.*", searched)) == ["FOUND open", "FOUND package"]
    assert "FOUND" not in shown and 'hr/pay.csv: it matches "hr/"' in shown
    assert "full-access" not in searched + shown
    assert worked == "new\nA  made\npay.csv"


@each_sandbox
def test_gits_history_does_not_show_what_a_rule_denies(world, backend):
    use(backend, world.setenv)
    closed = ("hr/deep/pay.csv", "a/b.pem", "c.key", "my notes/one.md", "gone.pem")
    world.write(dict.fromkeys(closed, "FOUND closed\n") | {"open.txt": "FOUND open\n"})
    world.commit()
    world.git("rm", "-q", "gone.pem")
    world.git("commit", "-qm", "Remove one")
    (theirs := world.folder / "attributes").write_text("*.txt eol=crlf")
    (settings := world.folder / "gitconfig").write_text(f"[core]\nattributesFile = {theirs}\n")
    world.setenv(GIT_CONFIG_GLOBAL=str(settings))
    world.configure("reading = {deny = ['hr/', '*.{pem,key}', '/my notes/*.md']}")
    shown = ("git log -p | grep FOUND", "git grep FOUND HEAD~", "cd a; git show HEAD~")
    named = ("git show HEAD~:gone.pem", "git cat-file -p HEAD:./b.pem")
    others = ("git show HEAD:open.txt", "git check-attr eol open.txt")
    world.serve([*map(Bash, (*shown, *named, *others)), Say("Done.")])
    world.run(no_check=True)
    said = [request.last for request in world.requests[1:]]
    assert "FOUND closed" not in world.requests[-1].text
    assert all("FOUND open" in text for text in (*said[:3], said[5]))
    assert all("you may not read" in text for text in said[3:5])
    assert said[6] == "open.txt: eol: crlf"


@each_sandbox
@pytest.mark.parametrize("storage", [".git", "../elsewhere"])
def test_a_repositorys_own_attributes_do_not_lift_a_rule(quick, backend, storage):
    use(backend, quick.setenv)
    quick.write({"conf/keys.php": "FOUND closed\n", "open.php": "FOUND open\n"})
    quick.write({".gitattributes": "*.php diff=php", "more": "open.php theirs"})
    quick.commit()
    if storage != ".git":
        quick.git("init", "-q", "--separate-git-dir", storage)
    quick.git("config", "core.attributesFile", "more")
    quick.write({f"{storage}/info/attributes": "open.php local"})
    quick.configure("reading = {deny = ['conf/keys.php']}")
    shown = ("git log -p | grep FOUND", "git -C conf grep FOUND HEAD -- :/")
    others = ("git check-attr -a open.php | sort", f"cat {storage}/info/attributes")
    quick.serve([*map(Bash, (*shown, *others)), Say("Done.")])
    quick.run(no_check=True)
    logged, searched, attributes, stored = (request.last for request in quick.requests[1:])
    assert "FOUND closed" not in logged + searched
    assert "FOUND open" in logged and "FOUND open" in searched
    assert attributes == "open.php: diff: php\nopen.php: local: set\nopen.php: theirs: set"
    assert stored == "open.php local"
