"""A rule for the scripted model: a request must have the shape that the vendor's SDK gives it.

Importing the SDKs takes seconds, so their types are turned into JSON Schema once for each version.
"""

import functools
import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

PACKAGES = ("anthropic", "openai", "google-genai")
LISTS = ("messages", "input", "contents", "tools")
# Gateways and DeepSeek add these to the protocols that they borrow.
EXTENSIONS = {"cache_control", "reasoning", "reasoning_details", "reasoning_content", "thinking"}
EXTENSIONS |= {"extra_content"}


def complaint(request):
    """The host that runs in process does not stream, and imitates no wire format."""
    if not request.maker or not (request.body.get("stream") or request.api == "gemini"):
        return None
    if request.api == "responses" and request.maker != "gpt":
        return None  # DeepSeek has a dialect of it, and publishes no types
    body = dict(request.body)
    if request.maker == "deepseek":  # which takes a stock dsh's logs beside the request
        body = {key: value for key, value in body.items() if not key.startswith("dsh_")}
    if request.api == "messages":
        body.pop("temperature", None)  # older models take it, though the SDK no longer has it
    entries = [
        (key, each) for key in LISTS if isinstance(body.get(key), list) for each in body[key]
    ]
    bare = body | {key: [] for key, _ in entries}
    parts = [bare, *(bare | {key: [each]} for key, each in entries)]
    own = (request.api, request.maker) in (("messages", "claude"), ("responses", "gpt"))
    found = (_check(request.api, own, json.dumps(_slim(part, bare))) for part in parts)
    return next(filter(None, found), None)


def _slim(part, bare):
    """So that an entry is checked once, whatever the request that it comes in."""
    return part if part is bare else {k: v for k, v in part.items() if k in LISTS and v}


@functools.cache
def _check(api, own, text):
    from jsonschema.exceptions import best_match

    part = json.loads(text, object_hook=None if own or api == "gemini" else _borrowed(api))
    whole = not part.keys() <= set(LISTS)
    error = best_match(_validator(api, whole).iter_errors(part))
    return error and f"{error.json_path}: {error.message[:300]}"


def _borrowed(api):
    def hook(fields):
        if api == "completions":
            return {key: value for key, value in fields.items() if key not in EXTENSIONS}
        needless = {"thinking": {"signature": ""}, "enabled": {"budget_tokens": 0}}  # to DeepSeek
        return needless.get(str(fields.get("type")), {}) | fields

    return hook


@functools.cache
def _validator(api, whole):
    from jsonschema import Draft202012Validator

    versions = "-".join(map(version, PACKAGES))
    kept = Path(sys.prefix, "share", f"request-schemas-{versions}.json")
    if not kept.exists():
        subprocess.run([sys.executable, __file__, kept], check=True)
    schema = json.loads(kept.read_bytes())[api]
    return Draft202012Validator(schema if whole else schema | {"required": []})


def _schemas():
    from anthropic.types.beta.message_create_params import MessageCreateParamsStreaming
    from google.genai import types
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
    from pydantic import TypeAdapter, create_model

    gemini = create_model(
        "GenerateContentRequest",
        contents=(list[types.Content], ...),
        systemInstruction=(types.Content, None),
        tools=(list[types.Tool], None),
        toolConfig=(types.ToolConfig, None),
        generationConfig=(types.GenerationConfig, None),
    )
    kinds = {
        "messages": MessageCreateParamsStreaming,
        "completions": CompletionCreateParamsStreaming,
        "responses": ResponseCreateParamsStreaming,
        "gemini": gemini,
    }
    for api, kind in kinds.items():
        schema = _as_json_schema(kind) if api != "gemini" else TypeAdapter(kind).json_schema()
        for each in (schema, *schema["$defs"].values()):
            if "properties" in each:
                each.setdefault("additionalProperties", False)
        yield api, schema


def _as_json_schema(top):
    """pydantic cannot read the SDKs' types: they hold protocols, files and forward references."""
    import collections.abc
    import types
    import typing

    import typing_extensions as ext

    defined = {}
    simple = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}

    def convert(kind):
        origin, inner = ext.get_origin(kind), ext.get_args(kind)
        if origin in (ext.Required, ext.NotRequired, ext.Annotated):
            return convert(inner[0])
        if origin in (typing.Union, types.UnionType):
            return {"anyOf": [convert(each) for each in inner]}
        if origin in (typing.Literal, ext.Literal):
            return {"enum": list(inner)}
        if origin in (dict, collections.abc.Mapping):
            return {"type": "object"}
        if origin:
            return {"type": "array", "items": convert(inner[0])}
        if not ext.is_typeddict(kind):
            model = hasattr(kind, "model_fields") or "Path" in str(kind) or "IO" in str(kind)
            return {"type": simple[kind]} if kind in simple else not model
        name = f"{kind.__module__}.{kind.__name__}"
        if name not in defined:
            hints = ext.get_type_hints(kind, include_extras=True)
            needed = [key for key, hint in hints.items() if ext.get_origin(hint) is ext.Required]
            defined[name] = {"type": "object", "required": needed}
            defined[name]["properties"] = {key: convert(hint) for key, hint in hints.items()}
        return {"$ref": f"#/$defs/{name}"}

    return defined[convert(top)["$ref"].rpartition("/")[2]] | {"$defs": defined}


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.parent.mkdir(exist_ok=True)
    staged = target.with_suffix(f".{os.getpid()}")
    staged.write_text(json.dumps(dict(_schemas())))
    staged.replace(target)
