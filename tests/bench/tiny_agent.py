"""The smallest agent there is: one shell tool, over Anthropic Messages. A `command` arm."""

import json
import os
import subprocess
import sys
from urllib.request import Request, urlopen

messages = [{"role": "user", "content": sys.argv[1]}]
tools = [{"name": "bash", "input_schema": {"properties": {"command": {"type": "string"}}}}]
while True:
    body = {"model": os.environ["BENCH_MODEL"], "tools": tools, "messages": messages}
    request = Request(
        os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages",
        json.dumps(body | {"system": os.environ.get("ROLE", "")}).encode(),
        {"x-api-key": os.environ["ANTHROPIC_API_KEY"]},
    )
    events = [json.loads(line[5:]) for line in urlopen(request) if line.startswith(b"data:")]
    call = next((e["content_block"] for e in events if "id" in e.get("content_block", {})), None)
    if call is None:
        break
    call["input"] = json.loads("".join(e.get("delta", {}).get("partial_json", "") for e in events))
    ran = subprocess.run(call["input"]["command"], shell=True, capture_output=True, text=True)
    print(ran.stdout, ran.stderr)
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": ran.stdout + ran.stderr}
    messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
