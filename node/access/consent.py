"""Whose global instructions the owner lets into every recall packet on this device."""

from memspace.node.access.choices import Choice, Choices


def accepts_instructions(choices: Choices, fingerprint: str) -> bool:
    return bool(choices.select("accept", fingerprint))


def set_consent(choices: Choices, fingerprint: str, given: bool) -> None:
    change = choices.add if given else choices.remove
    change([Choice("accept", fingerprint, "instructions", "global")])
