"""Values that stand beside a secret's name, in any syntax or in prose."""

from functools import partial

from memspace.privacy.rule import (
    LONG_RUN,
    MAYBE_QUOTE,
    NAME,
    NEXT_LINE,
    PASSWORD_WORD,
    PROMISING,
    QUOTE,
    SHORT_PASSWORD_WORD,
    TOKEN_WORD,
    Need,
    Rule,
)

_PASSWORD = f"(?:{PASSWORD_WORD}|{SHORT_PASSWORD_WORD})"
_ANY_WORD = f"(?:{_PASSWORD}|{TOKEN_WORD})"
_NAME_END = rf"(?:{QUOTE}[\])]?|\[\d*\]|\*\*|\]\b)?"
_TYPE = r"(?:\??: *&?[\w.\[\]]+\??(?: \| \w+)? | string | \{ get;[a-z ;]* \} )"
_ASSIGN = (
    r"(?:[ \t]*(?::?[:?]=|=>|={1,3}|:: |:-?|：|%3D|<-|(?:\|\||\?\?)=?)|\]=| or )(?:\*\*)?[ \t]*"
)
_WRAPPER = r"(?:(?:new )?(?:\[\]byte|\w*Str\w*|String::from|Some|Buffer\.from|str|bytes)\()?"
_PASSWORD_NAME = rf"(?P<name>(?:{PASSWORD_WORD}|\bpw\b|\bPIN\b))"


def _beside(link: str) -> str:
    """A trigger: a secret's name, the link, then something that could be its value."""
    token = rf"(?:b?{QUOTE})?(?:[\w.]+[:|])?{PROMISING}"
    return rf"{_PASSWORD}[\w.-]*{link}\S|{TOKEN_WORD}[\w.-]*{link}{token}"


def _named(link: str, need: Need, example: str, counter: str, *, multiline: bool = False) -> Rule:
    return Rule("secret", need, _beside(link), NAME + link, example, counter, multiline)


_secret = partial(Rule, "secret", Need.NOT_CODE)
_unusual_secret = partial(Rule, "secret", Need.NOT_WORDS)

_VALUE_FIELD = rf"{MAYBE_QUOTE}(?i:(?:parameter|\w+:)?value|content){MAYBE_QUOTE} *[:= ] *"
_UNUSUAL = r"\S*(?:\d|[!#$%^&*@+=?~]\w|\w[!#$%^&*@+=?~]|[a-z][A-Z])"
_IS = "(?:is|was|to|be|ist|es|est|é)"
_SPACE = r"[ \t]+(?:(?:\||│|-|->|→|0|to|--plaintext) +|\()?"
_BEFORE_BREAK = rf"{MAYBE_QUOTE}(?: is|(?: [a-z]+){{1,5}}:)?(?: *[:=](?: *[|>(]-?)?)?"
_HINT = r"(?:\[[^\[\]\n]*\]|\([^()\n]*\))"
_SENTENCE = r"(?: +(?:'?\w+://)?[\w@./'()`-]+)"

# Stands in for the triggers below in the gate, where they would multiply its states past what RE2
# can cache. A line that this misses is seen by none of them.
_GENERATED = (
    r"(?:[A-Za-z][_-]?\d+[A-Za-z\d]|\d[A-Za-z]+\d|\d{5}|[a-z][A-Z]{2}|[A-Z][a-z][A-Z]"
    r"|[b-df-hj-np-tv-z]{6}|\d[!#$%^&@?]|[a-z]-[a-z]+\d)"
)
_LINE_BELOW = r"[\w.-]*[^\w\n]*(?:is: ?|/\w+>)?\r?\n\s*(?:\d+\W+)?\S*(?: *(?i:value)\W+\S*)?"
NAME_GATE = (
    rf"{PASSWORD_WORD}[\w-]*(?:\.\w+)?(?:[^\w,().-]|,\S|\({QUOTE}|$)"
    r"| (?:as|is|for) (?:the|my|your|its|our|a) (?:\w+ ){0,2}(?i:passw|secret)"
    r"| (?:as|is) (?:the|my|your|our) (?:\w+ (?i:key|token)|token)"
    r"|[\"'] ===? [\w.]*(?i:key|token|passw|secret)"
    r"|[_.-](?i:pass|pw|psk)\b|(?:[a-z]P(?:ass|w|sk)|PASS|(?:root|bind)pw)\b"
    r"|PIN |\bpw[' ]|variable \\*\""
    rf"|(?i:pass|pw|psk)(?:_\w*)?{MAYBE_QUOTE}\]?(?: *[=:|>]|, ?{QUOTE}| +{_UNUSUAL})"
    rf"|(?i:token|key)(?: *\||\"?,\S|\t|\"?\r?\n[^\n ]*,\S| *\r?\n-+\+)"
    rf"|{TOKEN_WORD}(?:[^\n]*?|{_LINE_BELOW}){_GENERATED}"
)

NAME_RULES = (
    _named(
        _NAME_END + _ASSIGN + _WRAPPER,
        Need.NOT_CODE,
        "DB_PASSWORD=<pw>",
        "password = args.password",
    ),
    _named(
        rf"{_TYPE}= *{_WRAPPER}", Need.NOT_CODE, 'api_key: str = "<a24>"', "api_key: str = None"
    ),
    _unusual_secret(
        _beside(rf"(?:{QUOTE}, ?(?:default=)?|\(){QUOTE}"),
        rf"{NAME}(?:{QUOTE}, ?(?:default=)?|\()(?P<next>{QUOTE})",
        'setenv("DB_PASSWORD", "<pw>")',
        'columns = ("password", "email")',
    ),
    _secret(
        _beside("(?: [^<>\n]*)?>"),
        rf"<[\w:.-]*?{NAME}(?: [^<>\n]*)?>(?:<!\[CDATA\[)?(?P<value>[^<\]\n]+)(?:\]\]>)?</",
        "<dbPassword><pw></dbPassword>",
        "<password>${env.PASSWORD}</password>",
    ),
    _named(
        rf"{MAYBE_QUOTE}(?:[,;]?(?:{NEXT_LINE}| *)(?:--type \w+ )?-*{_VALUE_FIELD}"
        rf"|</\w+>(?:{NEXT_LINE})?<(?:string|value)>|{QUOTE}>)",
        Need.NOT_CODE,
        "- name: DB_PASSWORD\n  value: <pw>",
        "- name: DB_PASSWORD\n  valueFrom:",
        multiline=True,
    ),
    _secret(
        rf'variable \\*"[\w-]*{_ANY_WORD}|{_PASSWORD}\w*\\*": *\{{',
        rf'{NAME}\\*"(?: *\{{[^{{}}]*?\bdefault *=|: *\{{[^{{}}]*?"(?:value|default)\\*":) *',
        'variable "db_password" {\n  default = "<pw>"\n}',
        'variable "region" {\n  default = "north-1"\n}',
        multiline=True,
    ),
    _secret(
        rf"-{_ANY_WORD}[\w-]* +[^\s-]|-[a-zA-Z]+{_ANY_WORD} ",
        rf"(?:^|[\s\"'])--?(?:\w[\w.-]*?)??{NAME} +",
        "deploy --admin-password <pw>",
        "deploy --password-file secrets.txt",
    ),
    _unusual_secret(
        rf"{_PASSWORD}[\w-]*{MAYBE_QUOTE}{_SPACE}{_UNUSUAL}"
        rf"|{TOKEN_WORD}[\w-]*{MAYBE_QUOTE}{_SPACE}{MAYBE_QUOTE}(?:{LONG_RUN}|\S*\d\S)",
        NAME + MAYBE_QUOTE + _SPACE,
        "ENV DB_PASSWORD <pw>",
        "password reset failed",
    ),
    Rule(
        "secret",
        Need.TOKEN,
        rf"{_ANY_WORD}[\w.-]*{_BEFORE_BREAK}\s*{NEXT_LINE}{MAYBE_QUOTE}"
        rf"(?:{LONG_RUN}|[^\s(]*\d[^\s(]*[ \r]*$)",
        rf"{NAME}(?:\.txt)?{_BEFORE_BREAK}\s*{NEXT_LINE}"
        rf"{MAYBE_QUOTE}(?P<value>[^\s\"'`=:(\\]{{12,}}=*){MAYBE_QUOTE}[,;]?[ \r]*$",
        "api_token: |\n  <a32>",
        "API_TOKEN=\nBUILD=<~h32>",
        multiline=True,
    ),
    _unusual_secret(  # a prompt or a label, with a default or a hint in brackets
        rf"\w {_HINT}:",
        rf"{NAME}(?: for(?: \w+){{1,4}})? {_HINT}:(?:{NEXT_LINE}| +)"
        rf"(?P<value>[^\s\"'\\]+)(?:{QUOTE}|[ \r]*$)",
        "Secret Access Key [None]: <b40>",
        "password (str): UTF-8",
        multiline=True,
    ),
    Rule(
        "password",
        Need.NOT_WORDS,
        rf"(?:{PASSWORD_WORD}|\bpw\b|\bPIN\b)[^\n]*"
        rf"(?:(?: {_IS}| now| still|'s|:) +{_UNUSUAL}|是|为|は)",
        rf"{_PASSWORD_NAME}(?:{_SENTENCE}{{0,7}}?"
        rf"(?: {_IS}(?: now| still| set to)?:?|'s|:) +|(?:是|为|は) *)(?P<next>{_UNUSUAL})",
        "the password for the test box is <pw>",
        "the password is too short",
    ),
    Rule(
        "password",
        Need.NOT_WORDS,
        rf" (?:as|is|for) (?:\w+ ){{1,3}}{PASSWORD_WORD}",
        rf"(?P<value>[^\s\"'`]+){MAYBE_QUOTE}"
        rf"(?: (?:as|is) (?:the|my|your|its|our|a) (?:\w+ ){{0,2}}{PASSWORD_WORD}\b"
        rf"| for the {PASSWORD_WORD}(?:[.,]|[ \r]*$))",
        "use <pw> as the admin password",
        "use this as the admin password",
    ),
    Rule(
        "token",
        Need.TOKEN,
        rf" (?:as|is) (?:\w+ ){{1,3}}(?i:key|token)|{QUOTE} ={{2,3}} [\w.]*{_ANY_WORD}",
        rf"(?P<value>[^\s\"'`]{{12,}}){MAYBE_QUOTE}"
        rf"(?: (?:as|is) (?:the|my|your|our) (?:\w+ )??| ={{2,3}} [\w.]*?){NAME}",
        "use <a32> as the API key",
        "use <~h32> as the cache key",
    ),
    Rule(
        "token",
        Need.TOKEN,
        rf"(?i:key|token|secret|credentials?)\b[^.\n]* {MAYBE_QUOTE}{LONG_RUN}|(?i:access code) ",
        rf"(?P<name>(?i:key|token|secret|credential|access code))s?{_SENTENCE}{{0,7}}?"
        rf"(?: (?:is|was|to|be|with):?|:) +"
        rf"(?P<next>{MAYBE_QUOTE}[\w+/.-]{{12}})",
        "my API key for staging is <a32>",
        "the token bug was fixed in <~h40>",
    ),
    _unusual_secret(
        rf"[,|\t][ \"]*(?:\w+[ _])*(?:{PASSWORD_WORD}|(?i:token|(?:api|access).?key))"
        rf"\"? *(?:[|\t]|,\S|\r?$)"
        r"|(?i:^password,\S)|  (?:PASSWORD|SECRET|TOKEN|API.KEY)(?:  | ?\r?$)",
        rf"{NAME}\"? *(?:[,|\t]|  |\r?$)",
        "user,password\nana,<pw>",
        "user,password\nana,unset",
        multiline=True,
        column=True,
    ),
)
