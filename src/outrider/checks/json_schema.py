"""Validating against a user's JSON Schema. References are never fetched."""

from typing import Any

from jsonschema import exceptions, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from outrider.errors import UsageError


def require_valid(schema: dict[str, Any]) -> None:
    if not isinstance(schema.get("$schema", ""), str):
        raise UsageError("The output schema's $schema must be the address of a draft, as a string.")
    try:
        validators.validator_for(schema).check_schema(schema)
    except exceptions.SchemaError as error:
        raise UsageError(
            f"The output schema is not a valid JSON Schema: at {error.json_path}, {error.message}."
        ) from None


def first_problem(value: Any, schema: dict[str, Any]) -> str | None:
    validator = validators.validator_for(schema)(schema, registry=Registry())
    try:
        error = exceptions.best_match(validator.iter_errors(value))
    except Unresolvable as missing:
        raise UsageError(f"The output schema refers to {missing.ref}. Put that in $defs.") from None
    return f"at {error.json_path}, {error.message[:500]}" if error else None
