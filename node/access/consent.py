"""Whose global instructions the owner lets into every recall packet on this device."""

from typing import cast

from memspace.node.access.choices import Choice, Choices, Kind

_ACCEPT = cast(Kind, "accept")


def accepts_instructions(choices: Choices, fingerprint: str) -> bool:
    return bool(choices.select(_ACCEPT, fingerprint))


def set_consent(choices: Choices, fingerprint: str, given: bool) -> None:
    change = choices.add if given else choices.remove
    change([Choice(_ACCEPT, fingerprint, "instructions", "global")])
