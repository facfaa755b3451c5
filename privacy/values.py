"""Whether a value, by itself, looks secret enough for the place where it stands."""

import re
from functools import lru_cache

from memspace.privacy.names import has_secret_word, split_words, word_set
from memspace.privacy.randomness import TERM, is_wordy, wordiness
from memspace.privacy.rule import Need

JUDGED_LENGTH = 256  # callers pass no more than this, which bounds what `re` can cost

_REFERENCE = re.compile(
    r"""[$#]\{[\w{ ]|^\$\{[!#][a-z_]+\}|\$\((?:<|\./)?[\w./-]+(?:[ )]|$)|\{\{[ .\w]|<%|%\(\w+\)"""
    r"""|\{[a-z_][\w.\[\]'"]*(?:![rs])?\}|^\$\{?\d$"""
    r"|^\$(?:env:)?(?:[A-Z_][A-Z0-9_]*|[a-z_]+\d?)(?:$|[-/:.@\[])|^%\w+%$|^%[sdrvq]\b|^\{\d*\}"
    r"|^<[\w -]*(?:>|$)|^<[A-Za-z|]+>$|^\[[A-Za-z _-]*\]$|^\[R[EDACT]*(?:$|[:….])"
    r"|^\([a-z ]+\)$|^\[[\w -]+\]\(http"
    r"|^\?[a-z ]+$|^\*+[a-z_]+\*+$|^__\w+__$|^@\w+@$|^\+[\w.]+\+$"
    r"|^\.[*+][$/|]|^id=[\w-]+(?:,|$)"  # sed's wildcard, and the name of a build's secret
    r"|^(?:op://|arn:|vault:|env:|file:|ENC[\[(]|!(?:vault|secret|Ref|Sub|GetAtt)$)"
)
_BLANKED = re.compile(r"\*{3}|[xX]{5}|•{3}|\.\.\.|…|0{12}|EXAMPLE|^[xX]+$")
_PLACEHOLDER = re.compile(
    r"(?i)(?<![a-z])(?:your|example|sample|dummy|fake|placeholder|redacted|insert|todo|here$)"
    r"|change.?(?:me|it|this)|replace.?(?:me|with|this)"
)
# A package's version. A date, which some take for a password, has a longer or a padded part.
_VERSION = re.compile(
    r"(?:[~^]|[<>=]=?)?(?:(?:0|[1-9]\d?)\.){2}(?:0|[1-9]\d?)(?:-(?:alpha|beta|rc)[.\d]*)?"
    r"|v\d+\.\d+\.\d+(?:-[\d.]+-[\da-f]{12})?|workspace:[*^~]|\d:\d+\.\d[a-z\d.+~-]*"
)
_CONTRACTION = re.compile(r"(?i)[a-z]+n't|(?:i|you|we|they|it|that|there|let|user)'[a-z]{1,2}")
_LENGTH_RULE = re.compile(r"[^!-~]*\d\d?(?:[位个個字자]|文字)[^!-~]*")  # a sentence with no spaces
_ORDINARY = word_set("""
    true false null none undefined required optional string boolean number integer bytes text
    empty unset hidden masked missing invalid incorrect expired default enabled disabled value
    prompt input self this unknown public print perm path prune option flag argument and or for
    the is to of with must not be enter please a an in was has wrong confirm forgot new your test
    pass user admin always never include inherit auto failed ok yes no from mypassword mysecret
""")
# What a report or a form puts in a value's place. Unlike those above, they may be in a passphrase.
_STATES_AND_LABELS = word_set("""
    finished complete completed done pending running skipped passed success configured present
    defined provided found absent exists valid changed updated encrypted hashed stored generated
    file name name=value options forgot? passwort contraseña
""")
_LOCATION = re.compile(
    r"(?:~|\.\.?|[A-Za-z]:)?[/\\]|\w+://|.*\.(?:pem|key|json|txt|ya?ml|env)$"
    r"|[a-z][a-z_-]+(?:/[a-z\d_.-]+){2,}(?:#\w+)?$"  # a secret's address in a store
)
_CALL = re.compile(r"[(&*!@$]*(?:[a-z_]{3,}|[a-z_]\w*(?:\.[a-z_]\w+)+)[(\[](?:['\w.,()\[\]:-]*$)")
_SHORT_CALL = re.compile(r"(?:[A-Z]+::[a-z]+|[a-z]{1,8}[A-Z]?(?:16|32|64))\([a-z_]*\)")
_CMDLET = re.compile(r"\(?(?:Get|New|Read|Convert(?:To|From)|Import|Invoke)-(?:[A-Z][a-z]+)+")
_EXPRESSION = re.compile(r"[-(\[{&*!@$:]*[A-Za-z_]\w*(?:[(\[<]|(?:\??\.|->|::)[A-Za-z_])")
_IDENTIFIER = re.compile(r"[-(\[{&*!@$:]*[A-Za-z_][A-Za-z_]*(?:\d{1,3}[A-Za-z_]+)?[!?]?")
_DIGEST = re.compile(
    r"(?i)(?:sha\d+|md5)[:=-]|(?:0x)?[0-9a-f-]+$|.*[:/-][0-9a-f]{16,}$|.*/.*\.\w{1,7}$"
    r"|(?-i:[a-z]{4,})/"
)
_CHAIN_ADDRESS = re.compile(r"0x[0-9a-fA-F]{40}")  # public; a private key has 64 digits
_ULID = re.compile(r"0[0-9A-Z]{25}")
_POD = re.compile(r"(?:[a-z]+-)+[\da-f]{9,10}-[a-z\d]{5}")
_COMMIT_RANGE = re.compile(r"[\da-f]{7,12}\.\.[\da-f]{7,12}")
_TECHNICAL = re.compile(
    r"(?i)(?:sha|md|aes|utf|base|argon|pbkdf|rsa|[hre]s|oauth|x|ed|rfc|pkcs|cp|v|tls|0b|cram-md)"
    r"[-#]?\d[\w.-]{0,9}"
    r"|\d[\d.:/-]*-?[a-z]{0,10}|\d{4}-\d\d-\d\dT[\d:.+Z-]+|0x[\da-f]{1,16}u?l{0,2}"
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
        is_chosen = _CHOSEN.fullmatch(value) and not has_secret_word(value)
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
    if value.lower() in _ORDINARY or value.lower() in _STATES_AND_LABELS or len(set(value)) < 3:
        return True
    if _VERSION.fullmatch(value) or _CONTRACTION.fullmatch(value):
        return True
    if not TERM.sub("", value).strip("-_") or _LENGTH_RULE.fullmatch(value):
        return True
    if wordiness(value) < 0.6:
        return False
    describes_itself = has_secret_word(value) and not _PUNCTUATED.search(value)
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
    if _CALL.match(value) or _SHORT_CALL.fullmatch(value) or _CMDLET.fullmatch(value):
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
    if _POD.fullmatch(value) or _COMMIT_RANGE.fullmatch(value):
        return False
    if not any(map(str.isalpha, value)):
        return value.isdigit() and len(value) >= 20
    if len(value) < 16 and _is_technical(value):
        return False
    if any(map(str.isdigit, value)):
        return len(value) >= 20 or wordiness(value) < 0.5 or value.isalnum()
    return len(value) >= 12 and wordiness(value) < 0.5


# Prefixes of identifiers and digests, which have the shape of a token.
_NOT_SECRET = word_set("""
    id uid uuid guid sha md hash commit rev build cache tmp temp run job task trace span req request
    msg message call toolu srvtoolu mcptoolu tool resp rs fc ctc ws chatcmpl cmpl gen thread asst
    step file batch msgbatch ftjob vs org proj project user usr acct account session ses prt part
    item evt event cus ch pi pm sub si in price prod txn cs re seti dpl prj team order inv pk pub
    public chunk index main vendor bundle worker container image node agent snapshot backup nonce
    env dep wf workflow conv doc turn plan
""")
_SECRET = re.compile(r"sk|ak|api|pat|tok|live|auth|priv|\w*(?:key|token|secret)")


def is_unknown_token(prefix: str, body: str, *, is_id: bool) -> bool:
    """Of a vendor that has no rule: a short prefix, then a long random run.

    `is_id` is for a value whose label calls it one.
    """
    words = split_words(prefix)
    if not (prefix[1:].islower() or (prefix.isupper() and prefix[:3].isalpha())):
        return False  # the start of a longer random run
    if is_id and not any(map(_SECRET.fullmatch, words)):
        return False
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
    if one_case and body.count("_") >= 4:  # an identifier made of abbreviations
        return False
    if is_hex:  # a word before it names a hash; an abbreviation is a vendor's
        return len(body) >= 40 and prefix.endswith("_") and not is_wordy(prefix)
    shortest = 20 if words[-1] in ("prod", "test", "dev") else 24
    return len(body) >= 32 and prefix.endswith("_") if one_case else len(body) >= shortest
