"""Maven and Gradle, which take no probe: where their reports are, and how they run only a part."""

import re
from collections.abc import Collection
from pathlib import Path

from outrider.features.check.discovery import text_of

_REPORTS = ("target/surefire-reports", "target/failsafe-reports", "build/test-results/*")
_TOOL = re.compile(r"(?:^|(?<=&& ))(?:\w+=\S* )*\S*?\b(mvn|gradle)w?(?= )")
_CHOOSES_TESTS = re.compile(r"-Dtest=|--tests\b|\b(?:verify|integration-test|install|deploy)\b")
_EXECUTIONS = re.compile(r"(?s)surefire-plugin(?:(?!</plugin>).)*<execution>")


def junit_files(cwd: Path, began: float, output: Path) -> list[Path]:
    if not any((cwd / name).exists() for name in ("pom.xml", ".gradle", "gradlew")):
        return []
    patterns = [f"{'*/' * depth}{folder}/TEST-*.xml" for depth in range(4) for folder in _REPORTS]
    files = [file for pattern in patterns for file in cwd.glob(pattern)]
    # Gradle leaves the reports of tests whose inputs are unchanged.
    kept = output.is_file() and re.search(
        rb"(?m)^> Task \S*[tT]est UP-TO-DATE", output.read_bytes()
    )
    return [file for file in files if kept or file.stat().st_mtime >= began - 0.02]


def can_narrow(command: str, cwd: Path) -> bool:
    """Not where Maven would then run a class in a phase or an execution that is not its own."""
    if not _TOOL.search(command) or _CHOOSES_TESTS.search(command):
        return False
    poms = (pom for pattern in ("pom.xml", "*/pom.xml") for pom in cwd.glob(pattern))
    return not any(_EXECUTIONS.search(text_of(pom)) for pom in poms)


def narrowed(command: str, only: Collection[str], probes: Path) -> str:
    """The command, made to run only the classes of these tests."""
    classes = sorted({re.split(r"::|\$", test)[0].replace(".", "/") for test in only})
    if not (classes and all(re.fullmatch(r"[\w/]+", name) for name in classes)):
        return command
    (probes / "classes.txt").write_text("\n".join(classes))
    listed = ",".join(f"{name},{name}$*" for name in classes)
    options = {
        "mvn": f"'-Dtest={listed}' -Dsurefire.failIfNoSpecifiedTests=false -DfailIfNoTests=false",
        "gradle": f"--init-script '{probes}/only.gradle'",
    }
    return _TOOL.sub(lambda tool: f"{tool[0]} {options[tool[1]]}", command)
