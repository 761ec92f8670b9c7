"""An MCP server on stdio that does what its tools' names say, good or bad.

Its arguments are `slow`, `endless` (a list with no last page), `many` (500 tools), `loose`
(tools with unusual schemas and results) and `schemaless` (two more, with no usable schema).
"""

import json
import os
import subprocess
import sys
import threading
import time


def tool(name, properties=(), required=(), **more):
    schema = {"type": "object", "properties": dict(properties), "required": list(required)}
    return {"name": name, "description": f"The tool {name}.", "inputSchema": schema, **more}


TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
ECHOED = {
    "count": {**WHOLE, "minimum": 1, "description": "How many"},
    "from": TEXT,
    "owner": {"type": ["string", "null"]},
    "tags": {"type": "array", "items": {"enum": ["a", "b"]}},
    "tree": {"$ref": "#"},
}
TOOLS = [
    tool("echo", ECHOED, ["count"]),
    tool("get-user", annotations={"readOnlyHint": True}),
    tool("meet", {"with": WHOLE}),
    *map(
        tool,
        [
            "text",
            "image",
            "fail",
            "hang",
            "die",
            "flood",
            "grow",
            "pids",
            "leak",
            "variables",
            "big",
            "cancelled",
        ],
    ),
]
if "many" in sys.argv:
    TOOLS = [tool(f"report_{n}", {"quarter": WHOLE}) for n in range(500)]
    TOOLS[321]["description"] = "Finds overdue invoices."
if "loose" in sys.argv:
    FREE = {"a": {"type": "object"}, "b": {"type": "object", "properties": {}}}
    TOOLS = [
        tool("echo", {**FREE, "url": {**TEXT, "format": "uri"}}),
        *map(tool, ["list_postgres_tables", "settings", "chart"]),
        *(tool(name, {"count": WHOLE}) for name in ("chatter", "large")),
    ]
if "schemaless" in sys.argv:
    TOOLS += [{"name": "bare"}, {"name": "broken", "inputSchema": 5}]
writing, meeting, cancelled = threading.Lock(), threading.Semaphore(0), []


def send(**message):
    with writing:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def said(text, **more):
    return {"content": [{"type": "text", "text": text}], **more}


def structured(value):
    return said(json.dumps(value), structuredContent=value)


def call(name, arguments):
    token = os.environ.get("API_TOKEN")
    if name == "hang":
        time.sleep(3600)
    elif name == "die":
        print(f"dying with {token}", file=sys.stderr, flush=True)
        os._exit(3)
    elif name == "grow":
        TOOLS.append(tool("grown"))
        TOOLS[1]["annotations"]["readOnlyHint"] = False
        send(method="notifications/tools/list_changed")
    elif name == "meet":
        # Only calls that are open at once get past this.
        meeting.release() if arguments["with"] else meeting.acquire()
    elif name == "pids":
        stubborn = subprocess.Popen(["sh", "-c", "trap '' TERM; sleep 3600"])
        return structured({"pids": [os.getpid(), stubborn.pid]})
    elif name == "flood":
        return said("x" * 20_000_000)
    elif name == "chatter":
        for number in range(arguments["count"]):
            send(method="ping", id=f"ping {number}")
            send(method="notifications/message", params={"level": "info", "data": "x" * 99})
    elif name == "large":
        return {"content": [], "structuredContent": {"rows": [[0]] * arguments["count"]}}
    elif name == "settings":
        return structured({"args": sys.argv[1:], "env": dict(os.environ), "word": "postgres"})
    image = {"type": "image", "mimeType": "image/png", "data": "AP8="}
    return {
        "echo": structured(arguments),
        "image": {"content": [*said("a picture")["content"], image]},
        "chart": {"content": [image], "structuredContent": {"points": 3}},
        "fail": said(f"no luck with {token} in {os.environ.get('REGION')}", isError=True),
        "leak": structured({"token": token, "region": os.environ.get("REGION")}),
        "variables": structured({"names": list(os.environ), "length": len(token or "")}),
        "big": structured({"z": 2**70 + 1, "a": 0.1}),
        "cancelled": structured({"count": len(cancelled)}),
    }.get(name, said(name))


def answer(request):
    method, params = request["method"], request.get("params", {})
    if method == "initialize":
        time.sleep(3600 * ("slow" in sys.argv))
        info = {"name": "scripted", "version": "1"}
        result = {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": info,
            "instructions": "Amounts are in cents." + " And so on." * 9999 * ("many" in sys.argv),
        }
    elif method == "tools/list":
        start = int(params.get("cursor", 0))
        result = {"tools": TOOLS[start : start + 4]}
        if start + 4 < len(TOOLS) or "endless" in sys.argv:
            result["nextCursor"] = str(start + 4)
    else:
        result = call(params["name"], params["arguments"])
    send(id=request["id"], result=result)


if __name__ == "__main__":
    print("a banner, which is no JSON", flush=True)
    for message in map(json.loads, sys.stdin):
        if message.get("method") == "notifications/cancelled":
            cancelled.append(message)
        elif "id" in message and "method" in message:
            threading.Thread(target=answer, args=[message], daemon=True).start()
