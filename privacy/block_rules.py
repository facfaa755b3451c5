"""Secrets that span lines: private keys, lists of secrets and the data of secret stores."""

from memspace.privacy.rule import MAYBE_QUOTE, QUOTE, Need, Rule

_LABEL = "(?:(?:PRIVATE|SECRET) KEY|OpenVPN Static key V1)"
_BEGIN = rf"-{{4,5}} ?BEGIN [A-Z0-9 ]*{_LABEL}(?: BLOCK)? ?-{{4,5}}"
_END = rf"-{{4,5}} ?END [A-Z0-9 ]*{_LABEL}"
# How the common kinds of key start in base64: PKCS #8 (RSA, EC, Ed25519), PKCS #1, SEC 1, OpenSSH.
_KEY_START = (
    r"IBADANBgkqhkiG9w0BAQEFAASC|MIGHAgEAMBMGByqGSM49|MC4CAQAwBQYDK2V|IBAAKC[AB][AQgY]EA|MHcCAQEEI"
    r"|b3BlbnNzaC1rZXktdjE"
)
_HEADERS = r"(?:[^A-Za-z]*(?:Proc-Type|DEK-Info|Version|Comment): [^\n]*\n)*"
_ROW = "[A-Za-z0-9+/]{16,}=*"
# Between two rows: a break, with any quotes, indent, diff mark, line number or grep's file name.
_MARGIN = r"(?:[\w./-]+[:-]\d+[:-]|[\w/-]+\.\w+[:-])?[ \t]*(?:\d+(?:[\t:|]|→| +))?[-+>#*\"' \t]*"
_GAP = rf"(?:[ \t\r\\\"',+]*\n[\r\n]*{_MARGIN}| +)"
_LAST_ROW = (
    rf"(?:{_GAP}(?:[A-Za-z0-9+/]+=+|(?:[A-Za-z0-9+/]{{4}})+[ \r]*$))?(?:{_GAP}=[A-Za-z0-9+/]{{4}})?"
)
_BODY = rf"{_ROW}(?:{_GAP}{_ROW})*{_LAST_ROW}"

_KIND_SECRET = r"\bkind\W+Secret\b"
_INDENTED_LINE = r"(?:[-+]?(?:[ \t]*\d+(?:\t|→))?  +[^\n]*\n?)"
_DATA = rf"\b(?:stringData|data)\"?:(?: *\{{[^{{}}]*\}}|[ \r]*\n{_INDENTED_LINE}+)"
_SAME_OBJECT = r"(?:(?:[^-\n][^\n]*|-[^-\n][^\n]*)?\n)*?"

_LIST_HEADING = rf"(?i:(?:api|access|secret).?keys|tokens|secrets|passwords){MAYBE_QUOTE} ?[:=] *"
_CODES = "(?i:(?:recovery|backup|scratch).codes)"
_CODE = r"(?:[A-Za-z0-9]{4,8}(?:-[A-Za-z0-9]{4,8})+|\d{8,10})\b"


def _private_key(trigger: str, pattern: str, example: str, counter: str, within: str = "") -> Rule:
    return Rule("private-key", Need.NOTHING, trigger, pattern, example, counter, True, within)


BLOCK_RULES = (
    _private_key(
        _LABEL,
        rf"{_BEGIN}{_HEADERS}[^A-Za-z]*?{_MARGIN}(?P<value>{_BODY})",
        "-----BEGIN RSA PRIVATE KEY-----\n<b64>\n<b64>\n<b10>==",
        "-----BEGIN PUBLIC KEY-----\n<~b64>\n-----END PUBLIC KEY-----",
    ),
    _private_key(
        _END,
        rf"(?P<value>{_ROW}(?:{_GAP}{_ROW})*(?:{_GAP}[A-Za-z0-9+/=]+)?){_GAP}?{_END}",
        "<b64>\n<b12>\n-----END PRIVATE KEY-----",
        "...\n-----END PRIVATE KEY-----",
    ),
    # In a log, which puts its own prefix on each row.
    _private_key(
        _LABEL,
        r"(?P<value>[A-Za-z0-9+/]{4,}=*)[ \r\"',]*$",
        "web | -----BEGIN PRIVATE KEY-----\nweb | <b64>\nweb | <b64>",
        "web | -----BEGIN PRIVATE KEY-----\nweb | stopped",
        within=rf"{_BEGIN}[^\n]*\n((?:[^\n]*[A-Za-z0-9+/]{{60}}=*[ \r\"',]*$\n?)+"
        rf"(?:[^\n]*\n[^\n]*{_END})?)",
    ),
    _private_key(
        _KEY_START,
        rf"(?P<value>[A-Za-z0-9+/]*(?:{_KEY_START}){_BODY})",
        "MC4CAQAwBQYDK2V<b49>",
        "MCowBQYDK2VwAyEA<~b43>=",
    ),
    _private_key(
        r"Private-Lines: \d",
        rf"Private-Lines: \d+{_GAP}(?P<value>{_BODY})",
        "Private-Lines: 1\n<b48>\nPrivate-MAC: 0",
        "Public-Lines: 1\n<~b48>",
    ),
    Rule(
        "private-key",
        Need.NOTHING,
        "LS0tLS1CRUdJTi",  # "-----BEGIN" in base64, as in a kubeconfig
        r"(?P<value>LS0tLS1CRUdJTi(?:BSU0EgUFJJ|BQUklWQVRF|BFQyBQUklW|BPUEVOU1NI|BFTkNSWVBU)"
        r"[A-Za-z0-9+/]+=*)",
        "LS0tLS1CRUdJTiBQUklWQVRF<b200>",
        "LS0tLS1CRUdJTiBDRVJUSUZJ<~b200>",
    ),
    Rule(
        "private-key",
        Need.TOKEN,
        r"kty\\*[\"':]",
        rf"[\s{{,]{MAYBE_QUOTE}(?:[dpqk]|d[pq]|qi){MAYBE_QUOTE}: *{QUOTE}(?P<value>[\w-]{{20,}})",
        '{"kty": "EC", "d": "<w43>"}',
        '{"kty": "EC", "x": "<~w43>"}',
        multiline=True,
    ),
    Rule(
        "secret",
        Need.LONG,
        _LIST_HEADING + rf"(?:[\[{{] ?{QUOTE}|[\[{{]?\r?$)",
        rf"(?:[\[,] *|^[ \t]*(?:- +)?|(?:^|[\s{{]){MAYBE_QUOTE}[A-Za-z]+{MAYBE_QUOTE}: +)"
        rf"{MAYBE_QUOTE}(?P<value>[\w+/.~-]{{20,}}=*)",
        "api_keys:\n  - <a32>\n  - <h40>",
        "secrets:\n  - billing-database-password",
        multiline=True,
        within=rf"{_LIST_HEADING}(\[[^\[\]{{}}]*\]|\{{[^{{}}]*\}}|\r?\n{_INDENTED_LINE}+)",
    ),
    Rule(
        "recovery-code",
        Need.NOT_A_NAME,
        _CODES,
        rf"(?P<value>{_CODE})",
        "Recovery codes:\n  <h5>-<h5>\n  <h5>-<h5>",
        "Recovery codes:\n  download",
        multiline=True,
        within=rf"{_CODES}[^\n:]*:?((?:[\s,*\"'\[-]+(?:\d\d?[.)] )?{_CODE}){{2,}})",
    ),
    Rule(
        "secret",
        Need.NOT_WORDS,
        "SecureString",
        rf"SecureString{MAYBE_QUOTE},?\s+{MAYBE_QUOTE}(?:Value{MAYBE_QUOTE}: |(?:--)?value +=? ?)",
        '{"Type": "SecureString", "Value": "<pw>"}',
        '{"Type": "String", "Value": "<~a20>"}',
        multiline=True,
    ),
    Rule(
        "kubernetes-secret",
        Need.NOT_CODE,
        _KIND_SECRET,
        r"[\w.-]\"?: +",
        "kind: Secret\ndata:\n  dsn: <b32>",
        "kind: Secret\n---\nkind: ConfigMap\ndata:\n  build: <~b32>",
        multiline=True,
        within=rf"{_KIND_SECRET}[^\n]*\n{_SAME_OBJECT}[^\n]*?(?P<value>{_DATA})",
    ),
    Rule(
        "kubernetes-secret",
        Need.NOT_WORDS,
        _KIND_SECRET,
        r"[\w.-]\"?: *\"?(?P<value>[A-Za-z0-9+/]{8,}=*)(?:\"|[ \r]*$)",
        "data:\n  dsn: <b32>\nkind: Secret",
        "data:\n  build: <~b32>\nkind: ConfigMap\n---\nkind: Secret",
        multiline=True,
        within=rf"(?P<value>{_DATA})[^A-Za-z]*{_KIND_SECRET}",
    ),
)
