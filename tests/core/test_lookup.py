"""Calls whose arguments cannot be used."""

from outrider.testing import Call, Say


def test_arguments_nested_very_deep_are_refused_and_the_session_lives(world):
    depth = 10_000
    calls = [
        Call("bash", f'{{"command": "touch ran", "x": {"[" * depth}{"]" * depth}}}'),
        Call("bash", '{"command": "touch ran", "x": ' + '{"a":' * depth + "1" + "}" * (depth + 1)),
        Call("bash", f'{{"command": {"[" * depth}'),
        Call("bash", {"command": f"echo '\"{'[' * depth}' > text"}),
    ]
    world.serve([*calls, Say("Done."), Say("Resumed.")])
    result = world.run()
    assert all("nested more than 100 deep" in request.last for request in world.requests[1:3])
    assert "JSON" in world.requests[3].last and not (world.project / "ran").exists()
    assert world.read("text") == f'"{"[" * depth}\n'
    world.restart()
    assert world.run("Go on.", resume=result.session_id).answer == "Resumed."
