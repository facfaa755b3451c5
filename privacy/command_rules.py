"""Secrets that commands, SQL and function calls take by position or by a one-letter flag."""

from functools import partial

from memspace.privacy.rule import MAYBE_QUOTE, QUOTE, Need, Rule

_ARGUMENTS = r"(?: [^|;\n]*?)?? "
_WORD = r"[^\s|;&-][^\s|;&]* +"
_USER = r"[\w.@$\\{}/+-]*"
_STRING = r"""(?:\\*"[^"\n]*"|'[^'\n]*'|[\w.$]+)"""
_READS_SECRET = r"sudo -\w*S|-stdin|--with-token|chpasswd|secret (?:create|put|set)|kinit"
_LOGIN_CALL = r"(?i:login|auth\w*|credentials?|connect(?:ion)?|sign_?in|bind_s|PDO)(?: ?= ?)?\("
_HASH_CALL = r"(?:bcrypt\.\w+|argon2\.\w+|\bcrypt|hashpw|checkpw|password_(?:hash|verify))\("
_TYPING = r"\.(?:send_?[Kk]eys|type|fill|setValue)\("
_KEYED_CALL = r"(?:(?i:jwt\.(?:sign|verify|encode|decode))|Hmac|hmac\.new|Fernet|AES\.\w\w\w+)\("
_CLIENT_CALL = r"(?:Client|API|Api|SDK|algoliasearch)(?:\.[Nn]ew)?\("
_SECRET_FILE = r"[\w~$./-]*(?:token|secret|password|_pass|api.?key)"
_PRINTS_SECRET = (
    r"(?:echo \"?\$\{?|printenv )[A-Z_]*(?:KEY|TOKEN|SECRET|PASSWORD|PASS)\}?\"?"
    r"|(?:get secret [^\n]*\| ?base64|op read|pass show|find-generic-password) [^\n]*"
)


def _command(tools: str, lead: str, example: str, counter: str, need: Need = Need.LITERAL) -> Rule:
    """The word after `lead`, in a command run by one of the tools."""
    tool = rf"\b(?:{tools})(?:\.exe)?"
    return Rule("password", need, f"{tool} ", tool + _ARGUMENTS + lead, example, counter)


_password = partial(Rule, "password", Need.LITERAL)
# In places that ordinary words take too.
_unusual = partial(Rule, "password", Need.NOT_WORDS)
_unusual_secret = partial(Rule, "secret", Need.NOT_WORDS)

COMMAND_RULES = (
    _password(
        r"(?:mysql|mariadb)[\w-]* ",
        rf"\b(?:mysql|mariadb)[\w-]*{_ARGUMENTS}-p",
        "mysql -u root -p<pw> shop",
        "mysql -u root -p shop",
    ),
    _command(r"sshpass|7z[az]?|unrar|rar", "-p", "7z x -p<pw> a.7z", "7z x a.7z"),
    _command(
        r"sshpass|mongo(?:sh|dump|restore|export|import|stat)?|cqlsh|cypher-shell|wmic|xfreerdp|"
        r"(?:docker|podman|buildah|skopeo|oras|crane|registry|az|oc|cf|fly|argocd) login|twine",
        "-p +",
        "docker login -u ana -p <pw>",
        'docker login -u ana -p "$PASS"',
    ),
    _command(
        "sqlcmd|bcp|[io]sql|tsql|ipmitool|mosquitto_[ps]ub",
        "-P ?",
        "sqlcmd -U sa -P <pw>",
        "sqlcmd -U sa -p",
    ),
    _command(
        "(?:redis|valkey|keydb)-(?:cli|benchmark)",
        "(?:-a|AUTH) +",
        "redis-cli -a <pw>",
        "redis-cli -p 6379",
    ),
    _command("ldap[a-z]+|add-generic-password", "-w +", "ldapadd -w <pw>", "ldapadd -W -f a"),
    _command("snmp[a-z]+", "-[AXc] +", "snmpwalk -A <pw> box", "snmpwalk -c public box"),
    _password("zip -", "(?:un)?zip(?: -\\w+)*? -P +", "zip -r -P <pw> a.zip", "zip -r a.zip a"),
    _password(
        "https? -",
        rf"\bhttps? (?:-a|--auth)[ =]{MAYBE_QUOTE}{_USER}:",
        "http -a ana:<pw> x",
        "http -a ana x",
    ),
    _password(
        "snmp-server ",
        "snmp-server community +",
        "snmp-server community <pw> RO",
        "snmp-server community public",
    ),
    _password("::add-mask::", "::add-mask::", "::add-mask::<a32>", "::add-mask::$TOKEN"),
    _password(
        "(?i:set password for)",
        r"(?i:set password for) \S+ = (?:PASSWORD\()?",
        "SET PASSWORD FOR ana = '<pw>';",
        "SET PASSWORD FOR ana = ?",
    ),
    _unusual(
        r"(?i:insert into)",
        r"[(,] ?'(?P<value>[^'\n]*)'",
        "INSERT INTO users (name, password) VALUES ('ana', '<pw>');",
        "INSERT INTO users (name, plan) VALUES ('ana', 'team-2031');",
        within=r"(?i:insert into \S+ ?\([^()]*(?:password|secret|api_key)\b[^()]*\) values)"
        r"((?:'[^'\n]*'|[^;'\n])*)",
    ),
    _unusual(
        r"(?i:creds|credentials|log ?in)(?: are| with| for|:) | auth [\w.-]+:|[ -]in as \S+ with ",
        r"(?i:creds|credentials|log ?in)(?: for(?: [\w.-]+){1,4}?)?(?: are:?| is| with|:) +"
        r"[`*]*[\w.@-]+`?(?: ?/ ?|:)"
        r"| auth [\w.-]+:|(?i:log|sign)(?:ed|ged)?[ -]in as \S+ with +",
        "log in with ana / <pw>",
        "credentials: ~/.aws/credentials",
    ),
    Rule(
        "seed-phrase",
        Need.NOTHING,
        r"(?i:mnemonic|(?:seed|recovery).phrase)",
        r"(?i:mnemonic|(?:seed|recovery).phrase)(?: is)?\W+"
        r"(?P<value>(?:[a-z]{3,8} ){11,23}[a-z]{3,8})",
        "mnemonic: «plum orbit canvas walrus tiger lemon brick ocean fabric uncle velvet noise»",
        "mnemonic: movq",
    ),
    # Most tools that take a user's name take the password this way.
    _unusual(
        r" -[uU] \S+ +-[pP] ",
        r" -[uU] \S+ +-[pP] +",
        "./import -u ana -p <pw>",
        "docker run -u root -p 8080:80 web",
    ),
    _command(
        "net use", r"/(?i:user):\S+ +", "net use /user:ana <pw>", "net use Z:", Need.NOT_WORDS
    ),
    _password(
        r"\]:(?:25|465|587)\s", r"^\[[\w.-]+\]:\d+\s+[\w.@-]+:", "[a.test]:25 ana:<pw>", "[a]:25"
    ),
    _command("signtool|xfreerdp3?|schtasks", "/r?p[ :]", "signtool /p <pw>", "signtool /f a.pfx"),
    _command(
        r"security [a-z]+-keychain|security import",
        "-[pP] +",
        "security unlock-keychain -p <pw>",
        "security unlock-keychain a",
    ),
    _unusual_secret(
        "create secret ",
        r"--from-literal[= ][\"']?[\w.-]+=",
        "kubectl create secret generic a --from-literal=smtp=<pw>",
        "kubectl create secret generic a --from-literal=user=admin",
    ),
    _password(
        "<<<[ \"']",
        rf"(?:{_READS_SECRET})[^\n|<]*<<< ?",
        "sudo -S id <<< '<pw>'",
        "sudo -S id <<< $PASS",
    ),
    _password(
        "> (?i:auth) ", r":\d+(?:\[\d+\])?> (?i:auth) (?:\w+ +)?", "db:6379> AUTH <pw>", "> auth"
    ),
    _password(
        r"expect [^\n]*assword",
        r"expect [^\n]*assword[^\n]*\s+send (?:-- )?\\*\"(?P<value>[^\s\"\\]+)",
        'expect "Password:"\nsend "<pw>\\r"',
        'expect "Password:"\nsend "$pass\\r"',
        multiline=True,
    ),
    Rule(
        "password",
        Need.NOT_A_NAME,
        "(?i:app.password)",
        r"(?i:app.password)(?: is)?\W+(?P<value>[a-z]{4}(?: [a-z]{4}){3})\b",
        "App password: «qhzt wmxk rplv bndc»",
        "the app password must have been lost",
    ),
    Rule(
        "password",  # an app password, which is shown in groups and pasted without quotes
        Need.NOT_A_NAME,
        r"PASS(?:WORD)?=[a-z]{4} ",
        r"PASS(?:WORD)?=(?P<value>[a-z]{4}(?: [a-z]{4}){3})[ \r]*$",
        "SMTP_PASS=«qhzt wmxk rplv bndc»",
        "SMTP_PASS=none make test mail",
    ),
    _unusual_secret(
        r"(?:\$\{?|printenv )[A-Z_]*(?:KEY|TOKEN|SECRET|PASS)"
        r"|(?:get secret|op read|pass show|find-generic-password) ",
        rf"(?:{_PRINTS_SECRET})[ \r]*\n(?P<value>[^\s\"'\\]{{8,}}){MAYBE_QUOTE}\}}?[ \r]*$",
        "$ printenv DEPLOY_KEY\n<h32>:fx",
        "$ kubectl get secret -o name\nsecret/billing-db-v2",
        multiline=True,
    ),
    Rule(
        "token",
        Need.RANDOM,
        r" (?:login|auth) [+-z]{8}| -[tk] [+-z]{8}",
        r"(?:[a-z] (?:login|auth)| -[tk]) (?P<value>[\w+/-]{32,}=*)(?:[\s\"'`\\]|$)",
        "metrics write -t <a64>==",
        "docker logs -t <~h64>",
    ),
    Rule(
        "token",
        Need.TOKEN,
        r" login [+-z]{8}",
        r"[a-z] login (?:--\w+ )?(?P<value>[0-9a-f]{32,})(?:[\s\"'`\\]|$)",
        "tracker login <h40>",
        "user login <~h8>-<~h4>-<~h4>-<~h4>-<~h12>",
    ),
    Rule(
        "api-key",
        Need.LONG,
        rf"{_CLIENT_CALL}{QUOTE}",
        rf"{QUOTE}(?P<value>[\w+/=-]{{24,}})",
        'SearchClient("shop", "<h32>")',
        'SearchClient("<~h8>-<~h4>-<~h4>-<~h4>-<~h12>")',
        within=rf"{_CLIENT_CALL}(?:{QUOTE}[\w+/=:.-]*{QUOTE}(?:, ?)?){{1,3}}",
    ),
    _unusual_secret(
        rf"> ?{_SECRET_FILE}",
        rf"\b(?:echo|printf)(?: -n| '%s')? +{MAYBE_QUOTE}(?P<value>[^\s\"'|>=]+=*){MAYBE_QUOTE} *"
        rf">>? ?{_SECRET_FILE}(?:\.txt)?(?:[\s\"';\\]|$)",
        "echo <a32> > ~/.config/shop/token",
        "echo <~h40> > build/token.rev",
    ),
    _command(
        "poetry config",
        rf"(?:http-basic\.\S+ +{_WORD}|pypi-token\.\S+ +)",
        "poetry config http-basic.corp ana <pw>",
        "poetry config http-basic.corp --unset",
    ),
    _command("gh secret set", "(?:-b|--body)[ =]+", "gh secret set A -b <pw>", "gh secret set A"),
    _command("ssh-keygen", "-[NP] +", "ssh-keygen -N <pw>", 'ssh-keygen -N "" -f id'),
    _command("openssl", r"(?:-k +|-pass\w* +.?pass:)", "openssl enc -k <pw>", "openssl rand 8"),
    _command(
        "curl|wget|xh|lftp|etcdctl",
        rf"(?:-[a-zA-Z]*[uU] *|-a +|--(?:proxy-)?user[ =]|--auth[ =]){MAYBE_QUOTE}{_USER}[:,]",
        "curl -u ana:<pw> https://api.test",
        "curl -u ana:$PASS https://api.test",
    ),
    _command(
        "curl",
        rf"(?:-u|--user) +{MAYBE_QUOTE}(?P<value>[\w-]+):(?:[\s\"']|$)",
        "curl -u <a32>: x",
        "curl -u ana: x",
        Need.TOKEN,
    ),
    _command(
        "smbclient|rpcclient",
        rf"-U *{MAYBE_QUOTE}{_USER}%",
        "smbclient -U ana%<pw>",
        "smbclient -U ana",
    ),
    _command(
        "sqlplus|rman|expdp|impdp|sqlldr",
        r"(?:\w+=)?[\w.#-]+/(?P<value>[^\s@/]+)",
        "sqlplus scott/<pw>@orcl",
        "sqlplus / as sysdba",
    ),
    _unusual(
        "htpasswd |mosquitto_passwd |rabbitmqctl |wpa_passphrase |net user |mc (?:alias|config) ",
        rf"(?:(?:htpasswd|mosquitto_passwd)(?: -\w+)* -\w*b\w*(?: -\w+)* +(?:{_WORD})?"
        rf"|rabbitmqctl (?:add_user|change_password) +|wpa_passphrase +|net user +"
        rf"|mc (?:alias set|config host add) +{_WORD}{_WORD}){_WORD}",
        "htpasswd -b users ana <pw>",
        "htpasswd -c users ana",
    ),
    _password(
        _READS_SECRET,
        rf"\b(?:echo|printf)(?: -\w+| '%s')? +{MAYBE_QUOTE}(?:[a-z][\w-]*:)?"
        rf"(?P<value>[^\s\"'|]+){MAYBE_QUOTE} *"
        rf"\|[^|\n]*?(?:{_READS_SECRET})",
        "echo <pw> | docker login --password-stdin",
        "echo $PASS | docker login --password-stdin",
    ),
    _unusual(
        r"(?i:ConvertTo-SecureString) |\b(?:vault login|AUTH PLAIN|AUTH default) ",
        r"(?i:ConvertTo-SecureString(?: -String| -AsPlainText| -Force)*) +"
        r"|\b(?:vault login|AUTH (?:PLAIN|default)) +",
        "ConvertTo-SecureString '<pw>' -AsPlainText",
        "ConvertTo-SecureString $plain -AsPlainText",
    ),
    _password(
        r"(?i:identified (?:by|with) |password N?')",
        r"(?:IDENTIFIED (?:WITH \w+ )?BY +(?:PASSWORD +)?"
        r"|(?i:(?:user \S+|\S@\S+) identified (?:with \w+ )?by) +"
        r"|(?i:(?:with|encrypted|login|(?:user|role) \S+) password) +N?(?P<next>'))",
        "CREATE USER ana IDENTIFIED BY '<pw>';",
        "CREATE USER ana IDENTIFIED BY '<password>';",
    ),
    _unusual(
        rf"{_LOGIN_CALL}(?:[\w.$]+, ?)?{QUOTE}",
        rf"{_LOGIN_CALL}(?:{_STRING}, ?){{1,2}}(?P<next>{QUOTE})",
        'smtp.login("ana", "<pw>")',
        'signal.connect("clicked", "on_click")',
    ),
    _unusual(
        f"(?:{_HASH_CALL}|{_TYPING})b?{QUOTE}",
        rf"(?:{_HASH_CALL}|(?i:passw)[^\n()]*\){_TYPING})(?P<next>b?{QUOTE})",
        "find('#password').fill('<pw>')",
        "find('#search').fill('route66')",
    ),
    _unusual_secret(
        rf"{_KEYED_CALL}[^()\n]*[\"']",
        rf"{_KEYED_CALL}(?:(?:{_STRING}|\{{[^{{}}\n]*\}}), ?)?(?:key=)?(?P<next>b?{QUOTE})",
        'jwt.sign(claims, "<a32>")',
        'createHmac("sha256", key)',
    ),
    _password(
        r"machine \S+\s+login ",
        r"machine \S+\s+login \S+\s+password +",
        "machine ftp.test login ana password <pw>",
        "machine ftp.test login ana",
        multiline=True,
    ),
    Rule(
        "password-hash",  # of an account, in a shadow or htpasswd file: it can be cracked offline
        Need.NOTHING,
        r":\$(?:[156y]|2[aby]|apr1)\$",
        r"\w:(?P<value>\$(?:[156y]|2[aby]|apr1)\$[\w./$=]{20,})",
        "ana:$6$<a16>$<a86>:19700:0",
        "ana:x:1000:1000",
    ),
    Rule(
        "password",
        Need.NOT_CODE,
        r":(?:\d{4}|\*):[\w*-]+:[\w.@*-]+:",
        r"(?:^|[\s\"'])(?:[\w.-]*[a-z.][\w.-]*|\*):(?:\d{4,5}|\*):(?:[a-zA-Z][\w-]*|\*):[a-zA-Z*][\w.@-]*:"
        r"(?P<value>[^\s\"']+)",
        "db.test:5432:shop:ana:<pw>",
        "2001:0000:db8:aaaa:bbbb:cccc:dddd:1",
    ),
)
