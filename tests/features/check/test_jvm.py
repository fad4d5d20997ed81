"""How Maven and Gradle are told to run a part of their tests."""

import pytest

from outrider.features.check.jvm import can_narrow, narrowed


def test_the_options_follow_the_program(tmp_path):
    only = ["a.ShopTest$Inner::adds", "a.ShopTest"]
    maven = narrowed("cd a && ./mvnw -B test", only, tmp_path)
    assert maven.startswith("cd a && ./mvnw '-Dtest=a/ShopTest,a/ShopTest$*' -D")
    gradle = narrowed("gradle test", only, tmp_path)
    assert gradle == f"gradle --init-script '{tmp_path}/only.gradle' test"
    assert narrowed("mvn test", ["A title's::adds"], tmp_path) == "mvn test"


@pytest.mark.parametrize("command", ["mvn verify", "mvn -Dtest=A test", "gradle test --tests A"])
def test_a_command_that_chooses_tests_is_left_whole(tmp_path, command):
    assert can_narrow("mvn test", tmp_path) and not can_narrow(command, tmp_path)


def test_several_executions_are_left_whole(tmp_path):
    (tmp_path / "pom.xml").write_text("maven-surefire-plugin</artifactId><executions><execution>")
    assert not can_narrow("mvn test", tmp_path)
