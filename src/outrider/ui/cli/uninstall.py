"""`outrider uninstall`"""

from cyclopts import App

from outrider.ui.cli.install import HostName, Profile, profile_of
from outrider.ui.cli.text import plain

app = App()


@app.default
def uninstall(host: HostName, /, *, profile: Profile = None) -> None:
    """Take Outrider out of your own dsh or omp.

    Your settings and history under OUTRIDER_HOME stay.

    ```
    outrider uninstall dsh
    outrider uninstall omp
    ```
    """
    name = profile_of(host, profile)
    if host == "dsh":
        from outrider.hosts.dsh import install as dsh

        print(plain(dsh.uninstall(name)))
    else:
        from outrider.hosts.omp import install as omp

        print(plain(omp.uninstall()))
