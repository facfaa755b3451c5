"""Says in plain words why an ssh login came to nothing, from what ssh printed."""

import os
import re

from memspace.node.mesh.devices.logins import Failure, Kind
from memspace.node.system.address import SshAddress
from memspace.origin.errors import Absent, Unreachable
from memspace.origin.plain_text import one_line

NOT_FOUND = 127
_SSH_FAILED = 255
_LONGEST_QUOTE = 160
_INSTALL = "run `pipx install .` or `uv tool install .` there, in a checkout of its repository"
_ROUTINE = re.compile(r"debug\d|OpenSSH_|Authenticated to|Transferred:|Bytes per second")

_SIGNS: list[tuple[str, Kind, str]] = [
    (
        "host identification has changed|revoked host key",
        "refused",
        "the host key of {host} has changed, so ssh refuses it: `{ssh}` tells more",
    ),
    (
        "host key verification failed",
        "refused",
        "ssh does not know the host key of {host}: run `{ssh}` once, and check it",
    ),
    (
        r"permission denied \(|too many authentication failures",
        "refused",
        "the ssh login to {host} was refused{agent}: `{ssh}` must work with no prompt, "
        "so load your key with `ssh-add`, or install it with `ssh-copy-id`",
    ),
    (
        "could not resolve hostname",
        "down",
        "ssh cannot look up {host}: check the name, the network and ~/.ssh/config",
    ),
    ("connection refused", "down", "nothing takes ssh connections at {host}"),
    ("no route to host|network is unreachable|host is down", "down", "ssh has no route to {host}"),
    ("timed out", "silent", "{host} does not answer ssh"),
]


class LoginFailed(Unreachable):
    """Something is wrong with ssh's settings or with the far side, as against its being away."""

    cause = "login"


def as_error(failure: Failure, more: str = "") -> Unreachable:
    return (Absent if failure.kind in ("down", "silent") else LoginFailed)(failure.reason + more)


def ended(address: SshAddress, status: int, log: str) -> Failure:
    """ssh has exited before the greeting. Any status but its own is the remote command's."""
    lines = [line for line in log.splitlines() if line.strip() and not _ROUTINE.match(line)]
    said, host = "\n".join(lines).lower(), address.host
    last = one_line(lines[-1], _LONGEST_QUOTE).rstrip(".") if lines else f"status {status}"
    if status == _SSH_FAILED:
        agent = "" if os.environ.get("SSH_AUTH_SOCK") else ", and no ssh agent is in reach"
        for sign, kind, words in _SIGNS:
            if re.search(sign, said):
                return Failure(kind, words.format(host=host, ssh=_by_hand(address), agent=agent))
        # A connection that is dropped during the login may be a ban.
        return Failure("refused" if _has_met_sshd(log) else "broken", f"ssh failed: {last}")
    if status == NOT_FOUND and not re.search("bad interpreter|exec: ", said):
        return Failure("broken", f"memspace is not installed on {host}: {_INSTALL}")
    if "no such command 'stdio'" in said:
        return Failure("broken", f"memspace on {host} is too old for ssh: upgrade it")
    return Failure("broken", f"`memspace node stdio` failed on {host}: {last}")


def stalled(address: SshAddress, log: str) -> Failure:
    """ssh still runs, and the greeting is overdue."""
    if re.search("Authenticated to|mux_client_request_session", log):
        return Failure("silent", f"ssh logged in to {address.host}, but memspace is slow to start")
    if "Server accepts key" in log:
        advice = "with ControlPersist in ~/.ssh/config, memspace shares your own login"
        return Failure("refused", f"the ssh key for {address.host} waits for a touch: {advice}")
    return Failure("silent", f"{address.host} does not answer ssh")


def _has_met_sshd(log: str) -> bool:
    return "Authenticating to" in log and "Authenticated to" not in log


def _by_hand(address: SshAddress) -> str:
    port = f"-p {address.port} " if address.port else ""
    return f"ssh {port}{f'{address.user}@' if address.user else ''}{address.host}"
