"""Paired experiments on coding agents, and the keyless comparison of their overhead."""
