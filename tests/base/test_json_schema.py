import pytest

from outrider.base.errors import UsageError
from outrider.base.json_schema import first_problem, require_valid

NUMBER = {"type": "integer"}


@pytest.mark.parametrize(
    "schema",
    [
        {"items": {"$ref": "#/$defs/n"}, "$defs": {"n": NUMBER}},
        {"items": {"$ref": "#/definitions/n"}, "definitions": {"n": NUMBER}},
        {"$id": "http://a.test/s", "items": {"$ref": "n"}, "$defs": {"n": {"$id": "n"} | NUMBER}},
        {"$schema": "http://json-schema.org/draft-07/schema#", "items": [NUMBER]},
        {"$schema": "http://json-schema.org/draft-04/schema#", "items": NUMBER}
        | {"additionalProperties": False},
        {"items": NUMBER, "properties": {"$ref": True}, "examples": [{"$ref": "only data"}]},
    ],
)
def test_usual_schemas(schema):
    require_valid(schema)
    assert first_problem([1], schema) is None and "$[0]" in first_problem(["1"], schema)


@pytest.mark.parametrize("ref", ["#/$defs/missing", "other.json"])
def test_a_reference_to_nothing_is_refused_before_any_answer(ref):
    with pytest.raises(UsageError, match="not in it"):
        require_valid({"properties": {"a": {"$ref": ref}}})
