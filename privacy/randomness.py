"""Tells generated values from words and identifiers.

Entropy cannot do this for short strings: `getUserById` has as much as a token of its length.
Which letter follows which can.
"""

import re
from itertools import pairwise

# A letter, then those that often follow it in English and in code: 96% of the pairs in words.
_FOLLOWERS = (
    "abcdfgiklmnprstuvwxy baceijlorsuy cacehiklmorstu dabdeilnorstu eabcdefgiklmnopqrstvwxy "
    "faefilorstu gaehilnorsu haeiort iabcdefglmnoprstvxz jeosu keils lacdeilopstuy mabdeimopstuy "
    "nacdefgiklnopstuv oabcdfgiklmnoprstuvw padehiloprstuwy qu racdefgiklmnoprstuvy "
    "sacefghiklmnoprstuwy tacdefhilmnoprstuwy uabcefgilmnoprst vaeio wadehinors xceipt yeinpst ze"
)
_NATURAL = frozenset(row[0] + follower for row in _FOLLOWERS.split() for follower in row[1:])
_SAMPLE = 128
TERM = re.compile(
    r"(?i)sha-?(?:224|256|384|512)|base(?:32|58|64)|utf-?(?:8|16)|(?:ed|x)25519|x509|pkcs\d\d?"
    r"|pbkdf2|argon2|oauth2|secp\d{3}[kr]1|aes-?(?:128|256)|u?int(?:16|32|64)|float(?:32|64)"
    r"|(?-i:hmac|Hmac|HMAC)"
)
"""Words of the trade, whose letters and digits follow each other as no language's do."""


def wordiness(value: str) -> float:
    """The share of neighbouring characters that read as language: about 0.9 for an identifier,
    0.2 for a generated value and 0 for a number."""
    value = value[:_SAMPLE]
    if len(value) >= 12 and not value.lower().strip("0123456789abcdef-"):
        return 0.0
    value = TERM.sub("_term_", value)
    mixed_case = not (value.isupper() or value.islower())
    natural = pairs = 0.0
    for first, second in pairwise(value):
        if not (first.isalnum() and second.isalnum()) or (first + second).isdigit():
            continue
        if first.isdigit() or second.isdigit():
            pairs += 1
        elif first.islower() and second.isupper():
            pairs += 0.5  # camelCase does this too, only less often
        elif (first + second).lower() in _NATURAL or not second.isascii():
            weight = 0.25 if mixed_case and second.isupper() else 1
            pairs += weight
            natural += weight
        else:
            pairs += 1
    return natural / pairs if pairs else 0.0


def is_wordy(value: str) -> bool:
    """Whether the value reads as words. A short value can do so by chance, so it must do better."""
    return wordiness(value) >= (0.65 if len(value) >= 20 else 0.7)
