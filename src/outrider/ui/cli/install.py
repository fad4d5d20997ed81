"""`outrider install`"""

from typing import Annotated, Literal

from cyclopts import App, Parameter

from outrider.base.errors import UsageError
from outrider.ui.cli.text import plain

app = App()
HostName = Annotated[Literal["dsh", "omp"], Parameter(help="DeepSeek Harness, or Oh My Pi.")]
Profile = Annotated[str | None, Parameter(help="The profile of dsh. The default is web.")]


def profile_of(host: str, profile: str | None) -> str:
    if host != "dsh" and profile is not None:
        raise UsageError("--profile is for dsh alone. Leave it out.")
    return "web" if profile is None else profile


@app.default
def install(host: HostName, /, *, profile: Profile = None) -> None:
    """Add Outrider to your own dsh or omp.

    dsh is found through DSH_HOME, else in ~/.dsh. Run it again after upgrading Outrider.

    ```
    outrider install dsh
    outrider install omp
    ```
    """
    name = profile_of(host, profile)
    if host == "dsh":
        from outrider.hosts.dsh import install as dsh

        print(plain(dsh.install(name)))
    else:
        from outrider.hosts.omp import install as omp

        print(plain(omp.install()))
