"""Judges a match: what its name says, and whether its value looks secret enough for that."""

import re
from functools import lru_cache

from memspace.privacy.randomness import is_wordy, wordiness
from memspace.privacy.rule import FOREIGN_PASSWORD_WORDS, Need


def _words(text: str) -> frozenset[str]:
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
_SWITCHES = _words("has is use no show ask existing")
# Before "key" or "token", these make it something harmless.
_HARMLESS_BEFORE = _words("""
    public pub publishable cache primary foreign sort partition idempotency object row lookup dedup
    page next continuation pagination sync cursor cancellation host site gpg pgp translation
""")
_HARMLESS_BEFORE_KEY = _HARMLESS_BEFORE | _words("""
    socket dedupe unique hash blob index shard range group item entry record lock commit asset
    issue cell query
""")
# After it, these name a fact about the secret.
_HARMLESS_AFTER = _words("""
    id ids name names file path dir url uri endpoint type kind length len size count limit min max
    hash hashed digest sha fingerprint checksum ref arn field label header prefix suffix pattern
    regex policy expiry expires expiration ttl timeout at time date version env var stdin prompt
    error message required enabled format method mode provider algorithm alg index usage command
    cmd helper store manager reset input placeholder hint user username domain host email from
    authentication encoder encryption strength location source class alphabet charset chars
""")
_SAME_AFTER = _words("""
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


def _split_words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _has_secret_word(value: str) -> bool:
    return any(
        word in ("secret", "key") or _PASSWORD.search(word) or _TOKEN_NAME.search(word)
        for word in _split_words(value)
    )


@lru_cache(maxsize=4096)
def classify(before: str, name: str) -> Meaning | None:
    """The kind of secret that the name stands for and what its value needs, if it is a secret's.

    `before` is the word in front of the name, for the likes of "API key".
    """
    if _FOREIGN.search(name):
        return "password", Need.NOT_CODE
    words = _split_words(name)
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
    if word == "pass" and not qualifier:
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


JUDGED_LENGTH = 256  # callers pass no more than this, which bounds what `re` can cost

_REFERENCE = re.compile(
    r"""[$#]\{[\w{ ]|\$\([\w-]+(?:[ )]|$)|\{\{[ .\w]|<%|%\(\w+\)"""
    r"""|\{[a-z_][\w.\[\]'"]*(?:![rs])?\}|^\$\{?\d$"""
    r"|^\$(?:env:)?(?:[A-Z_][A-Z0-9_]*|[a-z_]+\d?)(?:$|[-/:.@\[])|^%\w+%$|^%[sdrvq]\b|^\{\d*\}"
    r"|^<[\w -]*(?:>|$)|^\[[A-Za-z _-]*\]$|^\[R[EDACT]*(?:$|[:….])"
    r"|^\?[a-z ]+$|^\*+[a-z_]+\*+$|^__\w+__$|^@\w+@$|^\+[\w.]+\+$"
    r"|^\.[*+][$/|]|^id=[\w-]+(?:,|$)"  # sed's wildcard, and the name of a build's secret
    r"|^(?:op://|arn:|vault:|env:|file:|ENC[\[(]|!(?:vault|secret|Ref|Sub|GetAtt)$)"
)
_BLANKED = re.compile(r"\*{3}|[xX]{5}|•{3}|\.\.\.|…|0{12}|EXAMPLE|^[xX]+$")
_PLACEHOLDER = re.compile(
    r"(?i)(?<![a-z])(?:your|example|sample|dummy|fake|placeholder|redacted|insert|todo|here$)"
    r"|change.?(?:me|it|this)|replace.?(?:me|with|this)"
)
_ORDINARY = _words("""
    true false null none undefined required optional string boolean number integer bytes text
    empty unset hidden masked missing invalid incorrect expired default enabled disabled value
    prompt input self this unknown public print perm path prune option flag argument and or for
    the is to of with must not be enter please a an in was has wrong confirm forgot new your test
    pass user admin always never include inherit auto failed ok yes no from mypassword mysecret
""")
_LOCATION = re.compile(
    r"(?:~|\.\.?|[A-Za-z]:)?[/\\]|\w+://|.*\.(?:pem|key|json|txt|ya?ml|env)$"
    r"|[a-z][a-z_-]+(?:/[a-z\d_.-]+){2,}(?:#\w+)?$"  # a secret's address in a store
)
_CALL = re.compile(r"[(&*!@$]*(?:[a-z_]{3,}|[a-z_]\w*(?:\.[a-z_]\w+)+)[(\[](?:['\w.,()\[\]:-]*$)")
_CMDLET = re.compile(r"\(?(?:Get|New|Read|Convert(?:To|From)|Import|Invoke)-(?:[A-Z][a-z]+)+")
_EXPRESSION = re.compile(r"[-(\[{&*!@$:]*[A-Za-z_]\w*(?:[(\[<]|(?:\??\.|->|::)[A-Za-z_])")
_IDENTIFIER = re.compile(r"[-(\[{&*!@$:]*[A-Za-z_][A-Za-z_]*(?:\d{1,3}[A-Za-z_]+)?[!?]?")
_DIGEST = re.compile(
    r"(?i)(?:sha\d+|md5)[:=-]|(?:0x)?[0-9a-f-]+$|.*[:/-][0-9a-f]{16,}$|.*/.*\.\w{1,7}$"
    r"|(?-i:[a-z]{4,})/"
)
_CHAIN_ADDRESS = re.compile(r"0x[0-9a-fA-F]{40}")  # public; a private key has 64 digits
_ULID = re.compile(r"0[0-9A-Z]{25}")
_TECHNICAL = re.compile(
    r"(?i)(?:sha|md|aes|utf|base|argon|pbkdf|rsa|[hre]s|oauth|x|ed|rfc|pkcs|cp|v|tls|0b|cram-md)"
    r"[-#]?\d[\w.-]{0,9}"
    r"|\d[\d.:/-]*-?[a-z]{0,10}|\d{4}-\d\d-\d\dT[\d:.+Z-]+|0x[\da-f]{1,16}"
)
_FILE_OR_ADDRESS = re.compile(r"[\w.+-]+@[a-z\d-]+\.[a-z.]+|[\w./-]+\.[a-z]{1,4}(?::\d+)*")
_TOKEN = re.compile(r"[\w+/=.~:|%$!#*@^&-]{8,}", re.ASCII)
# How people make up a password: "Summer2031!", or a row of words and a digit.
_CHOSEN = re.compile(
    r"(?:[\w.@-]+[:/])?(?:[A-Z][A-Za-z]{3,}\d+[!#$%^&*@?]+|(?:[a-z]{3,}-){3,}[a-z]{3,}\d{1,4})"
)
_RESOURCE = re.compile(r"(?:[a-z]+-)+(?:v?\d{1,2}|db|tls|cert|config|prod|production|staging|dev)")
_TEST_NAME = re.compile(r"[Tt]est(?:_|[A-Z][a-z])")
_PUNCTUATED = re.compile(r"[A-Za-z].*[\d!#$%^&*@+=?~]|[\d#%^&@].*[A-Za-z]")


@lru_cache(maxsize=4096)
def satisfies(value: str, need: Need, *, may_be_code: bool) -> bool:
    """`may_be_code` is for a bare word in a place where a variable could stand as well."""
    if need == Need.NOTHING:
        return True
    if len(value) < 4 or _is_placeholder(value):
        return False
    if need == Need.LITERAL:
        return not value.startswith("-") or not is_wordy(value)
    if need == Need.NOT_A_NAME:
        return not _is_name(value)
    if _is_location(value) or (may_be_code and _is_code(value)):
        return False
    if need == Need.NOT_CODE:
        return _is_passphrase(value) if " " in value else _is_password(value)
    if need == Need.NOT_WORDS:
        return _is_unusual(value)
    if need == Need.TOKEN:
        is_chosen = _CHOSEN.fullmatch(value) and not _has_secret_word(value)
        return bool(is_chosen) or _is_generated(value)
    if len(value) < 20 or _ULID.fullmatch(value):
        return False
    if _DIGEST.match(value) and not (need == Need.LONG and value.isalnum()):
        return False
    return _is_generated(value)


def names_a_resource(value: str) -> bool:
    """Like "billing-db-v2", which a cloud's tools take after the word "secret"."""
    return bool(_RESOURCE.fullmatch(value)) and is_wordy(value.rpartition("-")[0])


def _is_placeholder(value: str) -> bool:
    if _REFERENCE.search(value) or _BLANKED.search(value):
        return True
    if value.lower() in _ORDINARY or len(set(value)) < 3:
        return True
    if wordiness(value) < 0.6:
        return False
    describes_itself = _has_secret_word(value) and not _PUNCTUATED.search(value)
    is_variable = value.startswith("$") and value[1:].isidentifier()
    return describes_itself or is_variable or bool(_PLACEHOLDER.search(value))


def _is_name(value: str) -> bool:
    longest_run = max(map(len, re.split("[_.-]", value)))
    return wordiness(value) >= (0.85 if longest_run >= 16 else 0.65)


def _is_location(value: str) -> bool:
    return bool(_LOCATION.match(value)) and ("://" in value or wordiness(value) >= 0.5)


def _is_technical(value: str) -> bool:
    return bool(_TECHNICAL.fullmatch(value) or _FILE_OR_ADDRESS.fullmatch(value))


def _is_code(value: str) -> bool:
    if _CALL.match(value) or _CMDLET.fullmatch(value):
        return True
    if _EXPRESSION.match(value) or _IDENTIFIER.fullmatch(value):
        return len(value) < 8 or wordiness(value) >= 0.55
    return False


def _is_password(value: str) -> bool:
    if value.isdigit():
        return len(value) >= 6
    if value[0] in "-,)" and (len(value) < 8 or is_wordy(value)):
        return False
    return any(character.isalnum() and character.isascii() for character in value)


def _is_passphrase(value: str) -> bool:
    words = value.split(" ")
    plain = all(word and word.rstrip("!").isalnum() and word.isascii() for word in words)
    is_label = len(words) < 4 and value[0].isupper() and value.replace(" ", "").isalpha()
    return (
        plain and not is_label and len(value) >= 12 and _ORDINARY.isdisjoint(map(str.lower, words))
    )


def _is_unusual(value: str) -> bool:
    if len(value) < 6 or " " in value or not value.isascii() or _is_technical(value):
        return False
    if _TEST_NAME.match(value):  # a test runner's "PASS: TestParse2"
        return False
    if _PUNCTUATED.search(value):
        return not (_EXPRESSION.match(value) or "_" in value or "=" in value) or not is_wordy(value)
    return len(value) >= 10 and _is_generated(value)


def _is_generated(value: str) -> bool:
    if not _TOKEN.fullmatch(value) or is_wordy(value) or _CHAIN_ADDRESS.fullmatch(value):
        return False
    if not any(map(str.isalpha, value)):
        return value.isdigit() and len(value) >= 20
    if len(value) < 16 and _is_technical(value):
        return False
    if any(map(str.isdigit, value)):
        return len(value) >= 20 or wordiness(value) < 0.5 or value.isalnum()
    return len(value) >= 12 and wordiness(value) < 0.5


# Prefixes of identifiers and digests, which have the shape of a token.
_NOT_SECRET = _words("""
    id uid uuid guid sha md hash commit rev build cache tmp temp run job task trace span req request
    msg message call toolu srvtoolu mcptoolu tool resp rs fc ctc ws chatcmpl cmpl gen thread asst
    step file batch msgbatch ftjob vs org proj project user usr acct account session ses prt part
    item evt event cus ch pi pm sub si in price prod txn cs re seti dpl prj team order inv pk pub
    public chunk index main vendor bundle worker container image node agent snapshot backup nonce
""")
_SECRET = re.compile(r"sk|ak|api|pat|tok|live|auth|priv|\w*(?:key|token|secret)")


def is_unknown_token(prefix: str, body: str) -> bool:
    """Of a vendor that has no rule: a short prefix, then a long random run."""
    words = _split_words(prefix)
    if not (prefix[1:].islower() or (prefix.isupper() and prefix[:3].isalpha())):
        return False  # the start of a longer random run
    if not words or wordiness(body) >= 0.6 or len(set(body)) < 10:
        return False
    if (words[0] in _NOT_SECRET and not _SECRET.fullmatch(words[-1])) or words[0] in ("pk", "cs"):
        return False
    if any(map(_SECRET.fullmatch, words)):
        return not any(word.startswith(("cache", "pub")) for word in words)
    is_hex = not body.lower().strip("0123456789abcdef-_")
    one_case = body.islower() or body.isupper()
    if words[-1] in _NOT_SECRET - {"prod"}:
        return False
    if is_hex:  # a word before it names a hash; an abbreviation is a vendor's
        return len(body) >= 40 and prefix.endswith("_") and not is_wordy(prefix)
    shortest = 20 if words[-1] in ("prod", "test", "dev") else 24
    return len(body) >= 32 and prefix.endswith("_") if one_case else len(body) >= shortest
