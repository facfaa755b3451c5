"""Secrets in URLs, connection strings, headers and cookies."""

from memspace.privacy.rule import MAYBE_QUOTE, QUOTE, Need, Rule

_SLASHES = r":\\?/\\?/"
_HOOKS = (
    r"hooks\.slack\.com/\w+/|discord(?:app)?\.com/api/webhooks/|webhook\.office\.com/webhookb2/"
    r"|hooks\.zapier\.com/hooks/catch/|hc-ping\.com/|/(?:web)?hooks?/"
    r"|(?:alchemy\.com|infura\.io)/v\d/|quiknode\.pro/"
)
_SIGNED = r"(?:[?&]|&amp;)(?i:(?:[\w-]+[-_])?(?:sig|signature)|code|ticket|jwt|sas|appid)="
_ONE_TIME_LINK = r"/(?:(?:password[_-])?reset(?:[_-]password)?|magic(?:-link)?|invite|verify)/"
_COOKIE = rf"(?:(?i:cookie){MAYBE_QUOTE}(?:\]? ?[:=,])|--cookie|\bcurl (?:[^\n]* )?-b) ?"


def _generated(kind: str, trigger: str, pattern: str, example: str, counter: str) -> Rule:
    return Rule(kind, Need.TOKEN, trigger, pattern, example, counter)


WEB_RULES = (
    Rule(
        "url-password",
        Need.LITERAL,
        rf"{_SLASHES}[^\s/:]*:[^\s@]+@",
        rf"{_SLASHES}[^\s/:\"'\[]*:(?P<value>[^\s/\"]+|[^\s/\"@]*[^\s/\"@\d][^\s/\"@]*/[^\s\"@:]*)"
        rf"@[\w\[$%{{<(/]",
        "postgres://ana:<pw>@db.test/shop",
        "postgres://ana:$PASS@db.test/shop",
    ),
    _generated(
        "url-password",
        rf"{_SLASHES}[\w.~%-]+(?::|:x-oauth-basic)?@",
        rf"{_SLASHES}(?P<value>[\w.~%-]{{16,}})(?::|:x-oauth-basic)?@",
        "https://<h40>@git.test/a.git",
        "ssh://continuous-delivery@git.test/a.git",
    ),
    Rule(
        "url-password",
        Need.LITERAL,
        r"@(?:tcp|unix)\(|:thin:\w",
        r"(?:\b\w+:|:thin:\w+/)(?P<value>[^\s\"':/]+)@(?:tcp\(|unix\(|//|[\w.]+:\d)",
        "ana:<pw>@tcp(db:3306)/shop",
        "%s:%s@tcp(db:3306)/shop",
    ),
    # An AWS secret key has no shape of its own, but follows its id.
    _generated(
        "secret",
        "A[KS]IA[+-z]{8}",
        r"A[KS]IA[A-Z0-9]{16}[ \t,:|\"'\\]+(?P<value>[A-Za-z0-9+/]{40})(?:[^\w+/]|$)",
        "AKIA<u16>,<b40>",
        "AKIA, <~b40>",
    ),
    Rule(
        "api-key",  # "key" alone names a hash more often, but not beside a user's name
        Need.LONG,
        rf"username{QUOTE}: ?{QUOTE}",
        rf"username{QUOTE}: ?{QUOTE}[\w.@-]+{QUOTE}, ?{QUOTE}key{QUOTE}: ?",
        '{"username":"ana","key":"<h32>"}',
        '{"username":"ana","key":"profile-settings-page"}',
    ),
    # Azure's, told from a database's by its length and padding.
    _generated(
        "api-key",
        r"ary(?:Master|ReadonlyMaster)?Key\W",
        r"(?:[Pp]rim|[Ss]econd)ary(?:Master|ReadonlyMaster)?Key\W+?"
        r"(?P<value>[A-Za-z0-9+/]{43}=|[A-Za-z0-9+/]{86}==)",
        '"primaryKey": "<b43>="',
        '"primaryKey": "<~h32>"',
    ),
    _generated(
        "auth-header",
        "(?i:honeycomb-team)",
        rf"(?i:honeycomb-team){MAYBE_QUOTE} ?[:=] ?",
        "X-Honeycomb-Team: <a22>",
        "X-Honeycomb-Team: $KEY",
    ),
    _generated(
        "signature",
        _SIGNED,
        _SIGNED + r"(?P<value>[\w%+/=.~-]{16,})",
        "https://files.test/a?X-Amz-Signature=<h64>",
        "https://shop.test/?code=spring-sale-for-members",
    ),
    _generated(
        "webhook-url",
        f"(?:{_HOOKS})",
        rf"(?:{_HOOKS})(?P<value>[\w/@-]{{24,}})",
        "https://hooks.slack.com/services/T<u10>/B<u10>/<a24>",
        "src/hooks/useWindowDimensionsProvider",
    ),
    _generated(
        "token",
        _ONE_TIME_LINK,
        rf"://[^\s\"']*?{_ONE_TIME_LINK}(?:\w{{1,8}}/)?(?P<value>[\w.~-]{{19,}}\w)",
        "https://shop.test/reset-password/<a32>",
        "https://shop.test/reset-password/frequently-asked-questions",
    ),
    _generated(
        "auth-header",
        r"(?i:authorization)\W+\w+ +\S",
        rf"(?i:authorization){MAYBE_QUOTE}\]?(?: *[:=,]>? *| +){MAYBE_QUOTE}[\w-]+ +"
        rf"(?P<value>[\w+/.~:|%-]{{8,}}=*)",
        "Authorization: Token <h40>",
        "Authorization: Bearer YOUR_TOKEN",
    ),
    _generated(
        "auth-header",
        r"Basic [+-z]{8}",
        r"\bBasic (?P<value>[A-Za-z0-9+/]{10,}=*)",
        "Basic <b22>==",
        "Basic authentication",
    ),
    _generated(
        "signature",
        r"[, ](?:oauth_s|S)ignature=",
        rf"[, ](?:oauth_s|S)ignature={MAYBE_QUOTE}(?P<value>[\w%+/=-]{{16,}})",
        "SignedHeaders=host, Signature=<h64>",
        "Method(name=run, Signature=ReturnsNothingAtAll)",
    ),
    _generated(
        "cookie",
        r"(?:TRUE|FALSE)\s+\d+\s",
        r"(?:TRUE|FALSE)\s+/\S*\s+(?:TRUE|FALSE)\s+\d+\s+\S+[ \t]+(?P<value>[^\s\"\\]{16,})",
        "shop.test\tFALSE\t/\tTRUE\t0\tsid\t<a32>",
        "shop.test\tFALSE\t/\tTRUE\t0\ttheme\tdark",
    ),
    Rule(
        "cookie",
        Need.TOKEN,
        r"httpOnly\\*[\"']?: ?[Tt]rue",
        rf"\bvalue{MAYBE_QUOTE}: ?{QUOTE}(?P<value>[^\s\"'\\]{{16,}})[^{{}}]*?httpOnly",
        '{"name": "sid", "value": "<a32>", "httpOnly": true}',
        '{"name": "theme", "value": "dark", "httpOnly": true}',
        multiline=True,
    ),
    Rule(
        "cookie",
        Need.TOKEN,
        rf"(?:(?i:cookie){MAYBE_QUOTE}\]? ?[:=,]?| -b) ?{MAYBE_QUOTE}[\w.-]+=",
        r"=\"?(?P<value>[^\s;\"'\\]{16,})",
        "Cookie: theme=dark; sid=<a32>",
        "Cookie: theme=dark; lang=en",
        within=rf"{_COOKIE}{MAYBE_QUOTE}(?:[\w.-]+(?:=\"?[^\s;\"']*\"?)?(?:; ?)?)+",
    ),
)
