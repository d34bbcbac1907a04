#!/usr/bin/env python3
"""An ACP agent, or Antigravity when it is named agy. A message's first word says what it does.

It notes all that it hears in heard.jsonl. Files named in `has` change how it opens a session.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path


def has(name):
    return Path(name).exists()


def note(entry):
    with open("heard.jsonl", "a") as file:
        file.write(json.dumps({**entry, "pid": os.getpid()}) + "\n")


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive():
    message = json.loads(sys.stdin.readline() or sys.exit())
    note(message)
    return message


def say(text):
    send(method="session/update", params={"update": {
        "sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}})


def ask(method, **params):
    send(id="mine", method=method, params=params)
    return receive()


def take_turn(text):
    """Returns why it stopped."""
    word, *rest = text.split("\n\n")[1].split()
    if word == "stop":
        return rest[0]
    if word == "die":
        say("Half of it")
        sys.exit("out of luck")
    if word == "ask":
        options = [{"kind": kind, "optionId": kind} for kind in rest]
        outcome = ask("session/request_permission", options=options,
                      toolCall={"toolCallId": "1", "title": "Polish"})["result"]["outcome"]
        say(outcome.get("optionId", outcome["outcome"]))
    elif word == "reach":
        say(str([ask(method)["error"]["code"] for method in rest]))
    elif word == "garble":
        sys.stdout.buffer.write(b'\xff\0\n[]\nnull\n{"id": 99, "result": {}}\n{"method": 7}\n'
                                b'{"method": "session/update", "params": []}\n' + b"[" * 99999
                                + b"\n" + b"x" * (33 << 20) + b"\n")
        say("Still here")
    elif word == "write":
        for size in map(int, rest):
            for update in ({"rawInput": "a " * size}, {"status": "completed"}):
                send(method="session/update", params={"update": {
                    "sessionUpdate": "tool_call", "toolCallId": str(size), **update}})
    elif word == "find":
        say(str(has(rest[0])))
    elif word == "hold":
        say("Holding on ")
        while not has(rest[0]):
            time.sleep(0.02)
    else:
        say(f"Heard {word}")
    return "end_turn"


def speak_acp():
    while message := receive():
        method, result = message["method"], {}
        if method == "initialize":
            result = {"protocolVersion": 1,
                      "agentCapabilities": {"loadSession": not has("no-load")}}
        elif method == "session/new" and has("no-login"):
            send(id=message["id"], error={"code": -32000, "message": "Authentication required"})
            continue
        elif method == "session/new":
            result = {} if has("no-id") else {"sessionId": "its-own"}
        elif method == "session/load":
            say("History")
        else:
            result = {"stopReason": take_turn(message["params"]["prompt"][0]["text"])}
        # The start of another line comes with it.
        print(json.dumps({"id": message["id"], "result": result}), end="\n ", flush=True)


def be_antigravity():
    note({"arguments": sys.argv[1:]})
    word = sys.argv[2].split("\n\n")[1]
    print("Warming up")
    send(event="init", init={"conversation_id": "its-own"})
    if word == "die":
        sys.stdout.flush()
        os.kill(os.getpid(), signal.SIGKILL)
    result = {"status": "ERROR", "error": "no quota"} if word == "fail" else {
        "status": "SUCCESS", "response": f"Heard {word}", "denied_actions": ["command"]}
    send(event="result", result=result)


if __name__ == "__main__":
    (be_antigravity if Path(sys.argv[0]).name == "agy" else speak_acp)()
