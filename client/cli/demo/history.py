"""The demo's invented transcripts, in the formats of the real tools."""

import json
import random
import string
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path


def fake_token() -> str:
    return "ghp" + "_" + "".join(random.choices(string.ascii_letters + string.digits, k=36))


def write_desk_history(home: Path, token: str) -> None:
    """Yesterday, Claude Code found out why the deploy failed, and printed a token on the way."""
    command = {"command": "./deploy.sh staging"}
    output = f"Exit code 1\nusing GITHUB_TOKEN={token}\ndb-2:5432: connection refused"
    messages = [
        ("user", "The staging deploy fails. Find out why."),
        ("assistant", [{"type": "tool_use", "id": "call", "name": "Bash", "input": command}]),
        (
            "user",
            [{"type": "tool_result", "tool_use_id": "call", "content": output, "is_error": True}],
        ),
        ("assistant", [{"type": "text", "text": "Postgres on db-2 listens on port 6432 now."}]),
    ]
    lines = [
        {
            "type": role,
            "uuid": f"line-{number}",
            "parentUuid": f"line-{number - 1}" if number else None,
            "timestamp": _ago(hours=26, seconds=-number),
            "sessionId": "deploy",
            "cwd": str(home / "code" / "orders"),
            "message": {"id": f"message-{number}", "role": role, "content": content},
        }
        for number, (role, content) in enumerate(messages)
    ]
    _write(home / ".claude" / "projects" / "orders" / "deploy.jsonl", lines)


def write_laptop_history(home: Path) -> None:
    """An hour ago, Codex met the same error in another project."""
    events = [
        ("session_meta", {"id": "invoices", "cwd": str(home / "code" / "billing")}),
        ("event_msg", {"type": "user_message", "message": "Why is the connection refused in CI?"}),
        ("event_msg", {"type": "agent_message", "message": "I cannot tell from this machine."}),
    ]
    lines = [
        {"timestamp": _ago(hours=1, seconds=10 - number), "type": kind, "payload": payload}
        for number, (kind, payload) in enumerate(events)
    ]
    _write(home / ".codex" / "sessions" / "rollout-invoices.jsonl", lines)


def _ago(**amount: int) -> str:
    return (datetime.now(UTC) - timedelta(**amount)).isoformat()


def _write(path: Path, lines: Sequence[object]) -> None:
    path.parent.mkdir(parents=True)
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines), encoding="utf-8")
