"""A stand-in for the Anthropic Messages API, for driving the real Claude Code with no account.

Every prompt is answered with one shell command, and that command's result with a final text.
It decides from each request's own history, so resumed and concurrent sessions work.
"""

import gzip
import json
import uuid
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from harness.origin import Request, Response

HOST = "api.anthropic.com"

Json = dict[str, Any]


@dataclass
class ScriptedModel:
    """A script for an Origin."""

    command: str = "echo hello > hello.txt"
    final_text: str = "The scripted turn is done."
    prompts: list[Request] = field(default_factory=list)  # The requests for a message.
    in_background: bool = False

    def __call__(self, request: Request) -> Response:
        path = urlsplit(request.target).path
        if path == "/api/hello":
            return _json_response({})
        if (request.method, path) == ("POST", "/v1/messages/count_tokens"):
            return _json_response({"input_tokens": 10})
        if (request.method, path) != ("POST", "/v1/messages"):
            error = {"type": "not_found_error", "message": "not scripted"}
            return _json_response({"type": "error", "error": error}, status=404)

        self.prompts.append(request)
        body = json.loads(_text_of(request))
        message = self._reply(body)
        if not body.get("stream"):
            return _json_response(message)
        events = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()
                  for event in message_events(message)]
        return Response(events, headers={"Content-Type": "text/event-stream"})

    def heard(self) -> str:
        """All of every request for a message: instructions, tools, history and results."""
        return "\n".join(map(_text_of, self.prompts))

    def _reply(self, body: Json) -> Json:
        # Requests for titles and summaries offer no shell.
        offers_shell = any(tool.get("name") == "Bash" for tool in body.get("tools", []))
        calls = offers_shell and not _ends_with_tool_result(body["messages"])
        block: Json = {"type": "text", "text": self.final_text}
        if calls:
            block = {"type": "tool_use", "id": _new_id("toolu_"), "name": "Bash",
                     "input": {"command": self.command, "description": "Scripted command"}}
            if self.in_background:
                block["input"]["run_in_background"] = True
        return {"id": _new_id("msg_"), "type": "message", "role": "assistant",
                "model": body.get("model"), "content": [block],
                "stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None,
                "usage": {"input_tokens": 10, "output_tokens": 5}}


def _text_of(request: Request) -> str:
    compressed = request.headers["Content-Encoding"] == "gzip"
    return (gzip.decompress(request.body) if compressed else request.body).decode()


def _new_id(prefix: str) -> str:
    return prefix + uuid.uuid4().hex[:24]


def _json_response(value: Json, status: int = 200) -> Response:
    return Response(json.dumps(value).encode(), status, {"Content-Type": "application/json"})


def _ends_with_tool_result(messages: list[Json]) -> bool:
    blocks = next(message["content"] for message in reversed(messages) if message["role"] == "user")
    if isinstance(blocks, str):
        return False
    results = [block for block in blocks if block["type"] == "tool_result"]
    if results and results[-1].get("is_error"):
        # After a rejected or interrupted call, the next prompt joins the same message.
        return all(block["text"].startswith("<") for block in blocks if block["type"] == "text")
    return bool(results)


def message_events(message: Json) -> list[Json]:
    block = message["content"][0]
    if block["type"] == "tool_use":
        empty: Json = {**block, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    else:
        empty = {**block, "text": ""}
        delta = {"type": "text_delta", "text": block["text"]}
    return [
        {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "usage": {"output_tokens": 5},
         "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None}},
        {"type": "message_stop"},
    ]
