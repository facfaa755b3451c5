"""What a name says of its value: whether it is a secret, and how secret it must look."""

import re
from functools import lru_cache

from memspace.privacy.rule import FOREIGN_PASSWORD_WORDS, Need


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


Meaning = tuple[str, Need]

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_FOREIGN = re.compile(f"(?:{FOREIGN_PASSWORD_WORDS})$")
_PASSWORD = re.compile(
    r"(?:passw(?:or[dt]|d)|passphrase|passcode|pwd|pswd|kennwort|wachtwoord|senha)$"
    r"|^(?:db|root|admin|user|store|key|require|ssh|smtp|bind|mail)?(?:pass|pw)$|^(?:psk|pin)$"
)
_TOKEN_NAME = re.compile(r"(?:token|auth|authorization|credentials?|creds?|bearer|jwt|^pat)$")
_KEY = re.compile(r"(?:keys?|session(?:id)?|sessid|cookie|salt|pepper|hmac|tokens|secrets)$")
_STRONG_KEY = re.compile(
    r"(?:api|access|secret|private|priv|auth|account|master|sign|signing|encryption|crypto|license"
    r"|licence|app|application|client|consumer|subscription|service|shared|admin|deploy|hmac|aes"
    r"|session|write|routing|integration|ingest|unseal|recovery|jwt|webhook)key$"
)
_TWO_WORD_TOKEN = re.compile(r"(?:otp|mfa|wallet)seed$|^(?:access|recovery|backup)code$")
# Before any secret word, these make it a switch or a reference.
_SWITCHES = word_set("has is use no show ask existing")
# Before "key" or "token", these make it something harmless.
_HARMLESS_BEFORE = word_set("""
    public pub publishable cache primary foreign sort partition idempotency object row lookup dedup
    page next continuation pagination sync cursor cancellation host site gpg pgp translation
""")
_HARMLESS_BEFORE_KEY = _HARMLESS_BEFORE | word_set("""
    socket dedupe unique hash blob index shard range group item entry record lock commit asset
    issue cell query
""")
# Before "pass", these make it a round of work or a verdict.
_KINDS_OF_PASS = word_set("""
    first second third last final next single multi one two each review lint render shadow compiler
    optimization cleanup forward backward tests checks all should must will
""")
# After it, these name a fact about the secret.
_HARMLESS_AFTER = word_set("""
    id ids name names file path dir url uri endpoint type kind length len size count limit min max
    hash hashed digest sha fingerprint checksum ref arn field label header prefix suffix pattern
    regex policy expiry expires expiration ttl timeout at time date version env var stdin prompt
    error message required enabled format method mode provider algorithm alg index usage command
    cmd helper store manager reset input placeholder hint user username domain host email from
    authentication encoder encryption strength location source class alphabet charset chars
""")
_SAME_AFTER = word_set("""
    prod production staging stage dev test live local old new value val str string text plain base
    confirm confirmation b data
""")
# Secrets in spite of their last word: Vault's, Telegram's and Consul's.
_EXCEPTIONS = {
    "secret id": ("secret", Need.TOKEN),
    "api hash": ("secret", Need.TOKEN),
    "encrypt": ("secret", Need.RANDOM),
}
# An assembly's public fingerprint, and AWS's guard against a repeated request.
_HARMLESS_NAMES = ("public key token", "client request token")


def split_words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def has_secret_word(value: str) -> bool:
    return any(
        word in ("secret", "key") or _PASSWORD.search(word) or _TOKEN_NAME.search(word)
        for word in split_words(value)
    )


@lru_cache(maxsize=4096)
def classify(before: str, name: str) -> Meaning | None:
    """The kind of secret that the name stands for and what its value needs, if it is a secret's.

    `before` is the word in front of the name, for the likes of "API key".
    """
    if _FOREIGN.search(name):
        return "password", Need.NOT_CODE
    words = split_words(name)
    if meaning := _EXCEPTIONS.get(" ".join(words[-2:])):
        return meaning if "_" in name or len(words) == 1 else None
    if " ".join(words[-3:]) in _HARMLESS_NAMES:
        return None
    for index in reversed(range(len(words))):
        word = words[index]
        qualifier = words[index - 1] if index else before.lower()
        if word in _HARMLESS_AFTER:
            return None
        if meaning := _meaning(qualifier, word, is_variable=name.isupper() and index > 0):
            kind, need = meaning
            if _is_harmless(qualifier, word, kind, is_joined=index > 0):
                return None
            if need == Need.RANDOM and index and word == "key":
                need = Need.LONG
            if not _SAME_AFTER.issuperset(words[index + 1 :]):
                need = max(need, Need.TOKEN if name.isupper() else Need.RANDOM)
            return kind, need
    return None


def _is_harmless(qualifier: str, word: str, kind: str, *, is_joined: bool) -> bool:
    if kind == "password" or word.endswith("secret"):
        return is_joined and qualifier in _SWITCHES
    if qualifier in _SWITCHES:
        return is_joined
    if word in ("key", "keys"):
        return qualifier in _HARMLESS_BEFORE_KEY
    return qualifier in _HARMLESS_BEFORE or word.removesuffix("key") in _HARMLESS_BEFORE_KEY


def _meaning(qualifier: str, word: str, *, is_variable: bool) -> Meaning | None:
    if word == "pass" and (not qualifier or qualifier in _KINDS_OF_PASS):
        return "password", Need.NOT_WORDS
    if _PASSWORD.search(word) or (qualifier, word) == ("pass", "phrase"):
        return "password", Need.NOT_CODE
    if word.endswith("secret") or (qualifier + word).endswith("secretkey"):
        return "secret", Need.NOT_CODE
    if _TOKEN_NAME.search(word) or _TWO_WORD_TOKEN.search(qualifier + word):
        return "token", Need.TOKEN
    if word == "signingkey":  # git's setting, which holds a key's id
        return "api-key", Need.RANDOM
    if _STRONG_KEY.search(qualifier + word.removesuffix("s")):
        return "api-key", Need.TOKEN
    if _KEY.search(word):
        return "secret", Need.TOKEN if is_variable or "sess" in word[1:] else Need.RANDOM
    return None
