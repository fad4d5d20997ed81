from confinement import sandbox, sleeper, workspace  # noqa: F401
