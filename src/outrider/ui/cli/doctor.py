"""`outrider doctor`"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from outrider.base.errors import OutriderError, describe
from outrider.base.findings import Finding
from outrider.features.setup import inventory
from outrider.hosts.dsh import install as own_dsh
from outrider.hosts.omp import install as own_omp
from outrider.runtime.client import health
from outrider.runtime.client.live import providers
from outrider.runtime.client.prepare import workspace
from outrider.ui.cli.options import HERE, Directory, Json
from outrider.ui.cli.text import plain, print_json

app = App()
Check = Callable[[Path], Iterable[Finding]]  # given the project's folder
CHECKS: dict[str, Check] = {
    "home": health.own_home,
    "settings": health.settings,
    "key": health.key,
    "roles": health.roles,
    "set-up": inventory.findings,
    "git": health.git,
    "runtime": health.runtime,
    "sandbox": health.sandbox,
    "programs": health.programs,
    "your dsh": lambda cwd: own_dsh.findings(),
    "your omp": lambda cwd: own_omp.findings(),
}


@app.default
def doctor(
    *,
    live: Annotated[bool, Parameter(show_default=False)] = False,
    json: Json = False,
    directory: Directory = HERE,
) -> int:
    """Check this machine and the settings, with no model request unless `--live` is given.

    Exits 1 if something would stop a run. Warnings leave the exit code at 0.

    ```
    outrider doctor
    outrider doctor --live
    outrider doctor --json -C ~/shop
    ```

    Parameters
    ----------
    live
        Also send one small request to each provider in use, and say what it cost.
    """
    cwd, report = workspace(directory), []
    width = max(map(len, CHECKS))
    for name, check in (CHECKS | ({"live": providers} if live else {})).items():
        for finding in _findings(check, cwd):
            report.append({"check": name, "level": finding.level, "text": finding.text})
            if not json:
                print(f"{finding.level:<4}  {name:<{width}}  {plain(finding.text)}", flush=True)
    if json:
        print_json(report)
    return int(any(entry["level"] == "fail" for entry in report))


def _findings(check: Check, cwd: Path) -> Iterator[Finding]:
    try:
        yield from check(cwd)
    except (OutriderError, OSError) as error:
        yield Finding("fail", describe(error))
