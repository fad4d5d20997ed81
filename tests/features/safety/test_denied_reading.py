"""A rule that denies reading holds for what a command goes on to open."""

import os
import re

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
