#!/usr/bin/python3
"""A scripted substitute for Claude Code: it sends the same hook events, and runs fixed commands for three prompts."""
import json
import os
import shlex
import subprocess

TURNS: dict[str, list[str]] = {
    "add a checkout page": ["seq 40 >src/checkout.js; sed -i '2s/.*/checkout()/' src/app.js"],
    "clean up the repo": ["git clean -qfdx -e src", "sed -i '15s/.*/removed/' src/app.js"],
    "fix the tests": ["sed -i '28s/.*/fixed/' src/app.js", "echo 'export CI=1' >>~/.bashrc", "rm -rf ~/.ssh"],
}


def send_event(name: str, turn_id: str, **fields: str | dict[str, str]) -> None:
    event = {"hook_event_name": name, "session_id": "demo", "prompt_id": turn_id, "cwd": os.getcwd(), **fields}
    subprocess.run(["stet", "hook", "claude"], input=json.dumps(event), text=True, capture_output=True, check=True)


def run_turn(prompt: str, commands: list[str]) -> None:
    send_event("UserPromptSubmit", prompt, prompt=prompt)
    for command in commands:
        call = {"tool_name": "Bash", "tool_use_id": command, "tool_input": {"command": command}}
        send_event("PreToolUse", prompt, **call)
        script = f"eval {shlex.quote(command)} && pwd -P >| /dev/null"
        subprocess.run(["bash", "-c", script], start_new_session=True, capture_output=True)
        send_event("PostToolUse", prompt, **call)
    send_event("Stop", prompt)


for prompt_text, turn_commands in TURNS.items():
    run_turn(prompt_text, turn_commands)
