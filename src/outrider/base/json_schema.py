"""Validating against a user's JSON Schema. References are never fetched."""

from typing import Any

from jsonschema import exceptions, validators
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from outrider.base.errors import UsageError


def require_valid(schema: dict[str, Any]) -> None:
    if not isinstance(schema.get("$schema", ""), str):
        raise UsageError("The output schema's $schema must be the address of a draft, as a string.")
    try:
        validators.validator_for(schema).check_schema(schema)
    except exceptions.SchemaError as error:
        raise UsageError(
            f"The output schema is not a valid JSON Schema: at {error.json_path}, {error.message}."
        ) from None
    root = DRAFT202012.detect(schema).create_resource(schema)
    pending = [(root, Registry().resolver_with_root(root))]
    for resource, resolver in pending:
        ref = resource.contents.get("$ref") if isinstance(resource.contents, dict) else None
        try:
            if isinstance(ref, str):
                resolver.lookup(ref)
        except Unresolvable:
            raise UsageError(
                f"The output schema refers to {ref}, which is not in it. Put that in $defs."
            ) from None
        pending += [(part, resolver.in_subresource(part)) for part in resource.subresources()]


def first_problem(value: Any, schema: dict[str, Any]) -> str | None:
    validator = validators.validator_for(schema)(schema, registry=Registry())
    error = exceptions.best_match(validator.iter_errors(value))
    return f"at {error.json_path}, {error.message[:500]}" if error else None
