"""Whether each coding agent would reach memspace, or which step is left."""

import json
import os
import shutil
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from queue import Empty, SimpleQueue
from subprocess import DEVNULL, PIPE
from typing import IO, Any

from memspace.client.doctor.finding import SET_UP, Sign
from memspace.client.hosts import files
from memspace.client.hosts.catalog import HOSTS, READING_TOOLS, Host, found_hosts
from memspace.client.hosts.parts import NAME, Kind, calls_our_hook, own_command
from memspace.client.hosts.planning import PART_NAMES, Check, checks_of, plan_parts
from memspace.client.hosts.settings import Settings
from memspace.client.text import count, listed
from memspace.node.service.launch import HOME_VARIABLE, node_variables
from memspace.node.system.home import Home

_ANSWER_SECONDS = 10.0
_CLIENT = {"clientInfo": {"name": NAME, "version": "doctor"}, "capabilities": {}}


def check_agents(home: Home) -> Iterator[Sign]:
    server_answers = cache(_server_answers)
    for name in found_hosts():
        yield _agent_sign(home, HOSTS[name], server_answers)._replace(subject=name)


def _agent_sign(home: Home, host: Host, server_answers: Callable[[], bool]) -> Sign:
    checks, install = checks_of(home, host.name), f"`memspace mcp install {host.name}`"
    for each in checks:
        if each.state == "unreadable":
            remedy = f"Mend the file, then run {install}."
            return Sign("fault", f"{each.path} cannot be used: {each.problem}.", remedy)
    server, parts = checks[0], {each.part: each for each in checks if each.state != "missing"}
    if not parts.keys() - {"permission"}:
        return Sign("off", f"{host.title} does not have this memory.", SET_UP)
    allowed = "permission" in parts and parts["permission"].state == "installed"
    stale = [each for each in checks if each.state == "stale" and each.part != "permission"]
    lacks_leave = "server" in parts and host.server.permissions and not allowed
    if stale and not (lacks_leave and all(each.outdated for each in stale)):
        return _stale_sign(home, host, server, stale)
    if lacks_leave:  # no mend, since the user may have taken it away
        message = "It asks before a reading tool runs, and denies that when headless."
        return Sign("warning", message, f"Run {install}.")
    if "server" not in parts:
        return Sign("warning", "It has no MCP server, so no tools.", f"Run {install}.")
    if switched_off := _switched_off(host, parts):
        return Sign("warning", switched_off, "If that is not meant, remove that setting.")
    if not server_answers():
        remedy = "Run `memspace mcp serve` to see why, or install memspace again."
        return Sign("fault", "Its MCP server does not answer.", remedy)
    if "hook" in parts and parts["hook"].state == "edited":
        message = "Its session hook is a command of your own, which memspace does not update."
        return Sign(
            "warning", message, f"If memspace or its home moves, edit {parts['hook'].path}."
        )
    has = f"{host.title} has the {_listed([*parts.values()])}."
    return _trust_sign(has) if host.name == "codex" and "hook" in parts else Sign("ok", has)


def _stale_sign(home: Home, host: Host, server: Check, stale: list[Check]) -> Sign:
    """An entry that works, or that serves another home, may be the user's own choice."""

    update = partial(_update, home, host, stale)
    by_hand = f"If that is not meant, run `memspace mcp install {host.name}`."
    if server.state == "stale" and not server.outdated:
        shape = host.server
        entry = partial(_settings(server).get, shape.section, NAME)
        command = entry("command")
        program = str(command[0] if isinstance(command, list) and command else command)
        ours = entry(shape.variables, HOME_VARIABLE) == node_variables(home).get(HOME_VARIABLE)
        # Only the host knows what a variable such as ${userHome} stands for.
        if "$" not in program and not shutil.which(os.path.expanduser(program)):
            gone = f"Its MCP server runs {program}, which is gone."
            remedy = f"Run `memspace mcp install {host.name}`."
            return Sign("fault", gone, remedy, mend=update if ours else None)
        differs = f"is another command: {program}" if ours else "uses another MEMSPACE_HOME"
        return Sign("warning", f"Its MCP server {differs}.", by_hand)
    if server.state == "missing" and not all(each.outdated for each in stale):
        return Sign("warning", "Its session hook is for another memspace or home.", by_hand)
    return Sign("warning", f"Out of date: the {_listed(stale)}.", mend=update)


def _listed(checks: list[Check]) -> str:
    return listed([PART_NAMES[each.part] for each in checks])


def _update(home: Home, host: Host, checks: list[Check]) -> None:
    plan_parts(home, host, add=[(each.part, each.path or "") for each in checks]).apply()


def _settings(check: Check) -> Settings:
    path = Path(check.path or "")
    return Settings(path, files.read(path))


def _switched_off(host: Host, parts: dict[Kind, Check]) -> str | None:
    """A setting of the user's own that undoes what is installed."""
    if _settings(parts["server"]).get(host.server.section, NAME, "enabled") is False:
        return f"Its MCP server has `enabled` set to false in {parts['server'].path}."
    if host.server.permissions != host.hook.file:
        return None
    settings, path = _settings(parts["permission"]), parts["permission"].path
    if "hook" in parts and settings.get("disableAllHooks") is True:
        return f"`disableAllHooks` in {path} keeps its hooks from running."
    rules = [f"mcp__{NAME}", *(f"mcp__{NAME}__{tool}" for tool in ("*", *READING_TOOLS))]
    for verdict in ("deny", "ask"):
        theirs = settings.get("permissions", verdict)
        if found := [rule for rule in rules if isinstance(theirs, list) and rule in theirs]:
            return f"`permissions.{verdict}` in {path} has {found[0]}."
    return None


def _server_answers() -> bool:
    opening = {"protocolVersion": "2025-06-18", **_CLIENT}
    return bool(_ask([*own_command(), "mcp", "serve"], opening, "tools/list", {}))


def _trust_sign(has: str) -> Sign:
    """Only Codex can tell: trust is a hash of its own making."""
    if not (codex := shutil.which("codex")):
        return Sign("ok", f"{has} Whether it trusts the hooks is unknown: `codex` is not on PATH.")
    remedy = "Start Codex, type /hooks, and trust those that run memspace."
    if (ours := codex_hooks(codex)) is None:
        return Sign("warning", "Codex did not say whether it trusts the hooks.", remedy)
    if not ours:
        remedy = "Update Codex, and see that its settings leave the feature `hooks` on."
        return Sign("warning", "Codex lists none of memspace's hooks.", remedy)
    trusted = (hook for hook in ours if hook.get("trustStatus") in ("trusted", "managed"))
    if idle := len(ours) - sum(hook.get("enabled") is not False for hook in trusted):
        message = f"Codex skips {idle} of {count(len(ours), 'hook')}, as untrusted or off."
        return Sign("warning", message, remedy)
    return Sign("ok", f"{has} It trusts the hooks.")


def codex_hooks(codex: str) -> list[dict[str, Any]] | None:
    """Those of memspace, as Codex lists them. None if it does not."""
    answer = _ask([codex, "app-server"], _CLIENT, "hooks/list", {"cwds": [str(Path.home())]})
    try:
        hooks = [hook for folder in answer["data"] for hook in folder["hooks"]]
        return [hook for hook in hooks if calls_our_hook(str(hook.get("command")))]
    except (TypeError, KeyError, AttributeError):
        return None


def _ask(
    command: list[str],
    opening: Mapping[str, object],
    method: str,
    params: Mapping[str, object],
) -> Any:
    """One JSON-RPC call after the handshake. None if there is no result in time."""
    messages: list[dict[str, object]] = [
        {"id": 0, "method": "initialize", "params": opening},
        {"method": "notifications/initialized"},
        {"id": 1, "method": method, "params": params},
    ]
    results: SimpleQueue[Any] = SimpleQueue()

    def read(lines: IO[bytes]) -> None:
        with lines:
            for line in lines:
                with suppress(ValueError, AttributeError):
                    if (reply := json.loads(line)).get("id") == 1:
                        results.put(reply.get("result"))
        results.put(None)

    try:
        process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
    except OSError:
        return None
    assert process.stdin and process.stdout
    threading.Thread(target=read, args=[process.stdout], daemon=True).start()
    try:
        with process.stdin:  # it stays open meanwhile, since Codex stops at its end
            for message in messages:
                process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            process.stdin.flush()
            return results.get(timeout=_ANSWER_SECONDS)
    except (OSError, Empty):
        return None
    finally:
        process.terminate()  # npm's launcher passes this on, which it could not do for a kill
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
        process.kill()
