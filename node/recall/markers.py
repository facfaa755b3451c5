"""The markers: the clear wordings of a decision. Each is tried on one sentence, in order.

Patterns are RE2 and ignore case. The groups `chosen` and `rejected` give the options, and `banned`
is a rejection that makes a ban. With any change here, raise the index's FORMAT.
"""

from typing import NamedTuple

from memspace.node.recall.cues import POINTING


class Marker(NamedTuple):
    name: str
    pattern: str
    example: str = ""
    unless: str = ""
    """A pattern that vetoes the sentence."""
    is_sure: bool = True
    """False if orders for the moment are worded so too. Then the classifier may overrule it."""


_LEAD = (
    "ok|okay|yes|yeah|yep|no|nope|and|but|also|so|then|now|please|pls|just|actually|alright|right"
    "|fine|good|great|oh|btw|remember to|make sure (?:to|you|we)"
)
_START = rf"(?:^[\s*•\d.)-]*(?:@\S+ )*|[,;:—–]\s*|\s--?\s|\s(?:and|but|so) )(?:(?:{_LEAD}),? )*"
"""Where a clause begins, so that a verb there is an order and not a description."""
_WE_WILL = (
    r"(?:(?:for|in|on) [^,;]+ )?(?:let'?s|let us"
    r"|(?:we|i)(?:'ll| will|(?:'re| are|'m| am) (?:going to|gonna))"
    r"|we (?:should|must|need to|have to)|i(?: want|'d like) (?:you |us )?to)"
    r"(?: just| only| now)? "
)
_WE_ARE = r"we(?:'re| are)(?: now)? "
_WE_DECIDED = r"(?:(?:we|i)(?:'ve| have)? )?(?:decided|agreed) to "
_ORDER = rf"{_START}(?:{_WE_WILL}|{_WE_DECIDED})?"
_RULE = rf"{_START}(?:we |(?:we|you) (?:should|must|will) |we'll |let'?s )?"
_PICK = "use|go with|go for|stick with|stick to|prefer|pick|choose|adopt|keep|switch to|move to"
_PICKING = "using|going with|sticking with|keeping|adopting|switching to|moving to"
_BUILD = (
    "store|put|write|return|raise|throw|run|deploy|build|send|log|call|install|serve|load|read"
    "|pin|target|host|cache|make|do|implement|handle|validate|pass|rebase|squash"
)
_RISK = (
    "use|commit|push|force[ -]push|merge|rebase|add|introduce|store|log|hard-?code|mock|edit|touch"
    "|modify|import|depend on|rely on|expose|disable|skip|swallow|deploy|run|call|put|delete"
)
_CHOSEN, _REJECTED, _BANNED = (rf"(?P<{name}>\S.*)" for name in ("chosen", "rejected", "banned"))
_FIRST = r"(?P<chosen>[^\s,;][^,;]*?)"
_AFTER = r"(?: (?:here|for|in|as|now|everywhere|throughout)\b|[,;]|$)"

_DESCRIBES = (
    r"\b(?:never|always) (?:\w+[^e]ed|\w*[^s\W]s|\w{3,}ing|mind|again\W*$|ever\W*$|been|seen|saw"
    r"|got|gets?|had|have|has|heard|knew|know|thought|said|ran|made|did|done|was|were|went|came"
    r"|took|found|sent|understood|see|seem|end up|forget (?:how|which|what)|the|an?|true|false"
    r"|null|empty|on|in|at|reach|hit|receive|manage)\b"
)
_PASSING = r"\b(?:yet|right now|for now|this time|just now|for the moment|today|until i)\b"
_NAVIGATES = r"\b(?:branch|director(?:y|ies)|folder|tab|window|mode|main|master|task|line)\b"
_CLAUSE = "[^，。；,;！]"
_TO_USE = "(?:^|[^调应引作费没好有信通复启禁占不])(?:用|选择?)"
_NO_COMPOUND = "[^户的了过来于例法力途到项中择，。；,;！ ]"
"""用 and 选 are also halves of words such as 调用, 用户 and 选项."""
_TRIED_OR_ASKED = "试[了过]|还是不|什么|哪|怎么|担心|客气"

MARKERS = (
    Marker(
        "not-but",
        rf"{_ORDER}(?:don'?t use|do not use|never use|stop using|drop|ditch|forget) "
        rf"(?P<rejected>[^,;]+?)(?:[,;]| and| -+| ?[—–]) ?(?:just |we'll |let's )?"
        rf"(?:{_PICK}) {_CHOSEN}",
        "Don't use moment, use date-fns.",
    ),
    Marker(
        "instead-of",
        rf"(?:{_ORDER}(?:always )?(?:{_PICK}|{_BUILD})|{_START}{_WE_ARE}(?:{_PICKING})) "
        rf"{_FIRST},? (?:instead of|rather than|in place of) {_REJECTED}",
        "Use Postgres instead of MySQL.",
        is_sure=False,
    ),
    Marker(
        "this-not-that",
        rf"(?:{_ORDER}(?:always )?(?:{_PICK}|store)|{_START}(?:we use|{_WE_ARE}(?:{_PICKING}))) "
        rf"{_FIRST}(?:,? (?:and )?not|, never) {_REJECTED}",
        "We use pnpm here, not npm.",
        r"\bnot (?:sure|that|working|much|a big|too|really|yet)\b",
    ),
    Marker(
        "prefer",
        rf"{_ORDER}(?:we |always )?(?:prefer|favou?r|choose|pick|chose|picked|go with) {_FIRST} "
        rf"over {_REJECTED}",
        "Prefer composition over inheritance.",
    ),
    Marker(
        "instead-first",
        rf"{_START}(?:instead of|rather than) (?P<rejected>[^,]+?),? (?:{_WE_WILL})?(?:just )?"
        rf"(?:{_PICK}) {_CHOSEN}",
        "Instead of polling, use webhooks.",
    ),
    Marker(
        "instead",
        rf"{_ORDER}(?:use|go with) {_FIRST} instead\b",
        "That library is dead, use httpx instead.",
        rf"\binstead of\b|\b{POINTING} instead",
        is_sure=False,
    ),
    Marker(
        "switch",
        rf"(?:{_ORDER}(?:switch|migrate)|{_START}(?:{_WE_WILL}move|{_WE_ARE}(?:switching|migrating"
        rf"|moving)))(?: [\w -]+?)?? from (?P<rejected>.+?) to {_CHOSEN}",
        "We're switching from Jest to Vitest.",
        _NAVIGATES,
    ),
    Marker(
        "replace",
        rf"{_START}{_WE_ARE}replacing (?P<rejected>.+?) with {_CHOSEN}",
        "We're replacing Celery with RQ.",
    ),
    Marker(
        "decided-against",
        r"\b(?:we|i|team)(?:'ve| have| has)? (?:decided|agreed) (?:against|not to|to not|to never) "
        + _BANNED,
        "We decided against GraphQL.",
    ),
    Marker(
        "decided",
        r"(?:\b(?:we|i|team)(?:'ve| have| has)?(?: all| finally| already)? |^)(?:(?:decided|agreed)"
        r"(?: to use| to go with| to| on| that|:)|settled on|opted (?:for|to)|chose|went with) "
        + _CHOSEN,
        "We decided to keep the monorepo.",
        r"\b(?:why|when|whether|before|forg[eo]t|remember wh\w+|remind me|take a|call it a)\b"
        r"|\bdecided to (?:look|check|try|test|run|wait)\b",
    ),
    Marker(
        "go-with",
        rf"(?:{_START}(?:{_WE_WILL}(?:use|adopt|switch to|standardi[sz]e on)|{_WE_ARE}(?:going with"
        rf"|sticking with|adopting|switching to|standardi[sz]ing on))|{_ORDER}(?:go with|stick with"
        rf"|stick to|standardi[sz]e on)) {_CHOSEN}",
        "OK, let's go with SQLite for the cache.",
        rf"{_NAVIGATES}|\b(?:this (?:session|chat)|the (?:rest|time)|whatever|whichever)\b"
        r"|\bto (?:see|find|check|debug|inspect|look|figure|reproduce)\b"
        rf"|\b(?:with|use|to) {POINTING}(?: please| then| for now)?\s*(?:[,.!;]|$)",
        is_sure=False,
    ),
    Marker(
        "never",
        rf"{_RULE}(?:never(?:,? ever)?|(?:do not|don'?t) ever|under no circumstances) {_BANNED}",
        "Never run migrations on startup.",
        _DESCRIBES,
    ),
    Marker(
        "do-not",
        rf"{_START}(?:do not|don'?t|(?:we|you) (?:must not|mustn't|should not|shouldn't)) "
        rf"(?P<banned>(?:{_RISK}) \S.*)",
        "Do not commit generated files.",
        rf"{_PASSING}|\b(?:anything|it|that|this|them)(?: else)?\s*(?:[,.!;]|$)|\buse it\b",
        is_sure=False,
    ),
    Marker(
        "stop-using",
        rf"(?:{_ORDER}(?:stop using|avoid using)|{_START}(?:{_WE_ARE}(?:dropping|ditching|banning"
        rf"|not going to use)|we(?: will|'ll)? no longer (?:use|support)|we won't (?:use|support)"
        rf"|we (?:don'?t|do not) use|let'?s (?:not use|avoid|ditch|ban))) {_BANNED}",
        "Stop using print for logging.",
        r"\bdropping (?:\w+ )?(?:packets|connections|messages|requests|events|frames|rows)\b",
    ),
    Marker(
        "must-never",
        r"\b(?:must|should|shall) never (?P<banned>\w.*)",
        "Handlers must never block the event loop.",
        r"\bnever (?:have|happen|be (?:null|none|reached|hit)|get here|reach)\b"
        r"|\b(?:read|heard) that\b",
    ),
    Marker(
        "off-limits",
        r"^(?P<banned>[^,;:]+?) (?:is|are) (?:banned|off[ -]limits|forbidden) (?:in|from|here)\b",
        "Default exports are banned in this repo.",
        r"\b(?:ip|user|account)s?\b",
    ),
    Marker(
        "always",
        rf"{_RULE}(?:always (?:use )?|only (?:ever )?use ){_CHOSEN}",
        "Always run the linter before committing.",
        _DESCRIBES,
    ),
    Marker(
        "must-always",
        r"(?P<chosen>(?:^(?:all|every|each) [^,;]+ must|[^,;:]+ (?:must|should) always) .+)",
        "All timestamps must be stored in UTC.",
        r"\bmust (?:have (?:been|\w+ed)|be \w+ing)\b|\bbut\b",
    ),
    Marker(
        "from-now-on",
        rf"{_START}(?:from now on|going forward|from here on(?: out)?)[,:]? {_CHOSEN}",
        "From now on, every endpoint gets a contract test.",
    ),
    Marker(
        "for-good",
        rf"{_RULE}(?:use )?{_FIRST} (?:from now on|going forward|from here on)\b",
        "Use uv from now on.",
    ),
    Marker(
        "declared",
        r"^[\s*#•-]*(?:(?:final|design|new|team|house) )?(?:decision|decided|rule|policy|convention"
        rf"|final call|决定|结论|规则|约定)\**\s*[:：]\**\s*(?:use )?{_CHOSEN}",
        "Decision: one queue for each tenant.",
        r"[:：]\W*(?:tbd|pending|none|open|undecided|todo|\S+$)",
    ),
    Marker(
        "zh-instead",
        rf"{_TO_USE}\s*(?P<chosen>{_NO_COMPOUND}{_CLAUSE}*?)\s*[，,]?\s*"
        rf"(?:而不是|而非|不要用|不用|别用|代替|替代)\s*(?P<rejected>{_CLAUSE}+)",
        "用 Postgres，不要用 MySQL。",
        _TRIED_OR_ASKED,
    ),
    Marker(
        "zh-ban",
        r"(?:(?:^|[，,；：:]|以后|今后)\s*(?:禁止|严禁|不许|不准|不要再|不要使?用)|永远不要|绝对不[要能]"
        rf"|千万不要|一律不[要得])\s*(?P<banned>{_CLAUSE}+)",
        "禁止在启动时执行迁移。",
        f"{_TRIED_OR_ASKED}|不要用力",
    ),
    Marker(
        "zh-decided",
        r"(?:(?:我们?|团队|^)(?:已经|最终)?决定了?(?:使用|采用|用)?|改用|统一使?用|一律使?用|以后都使?用)"
        rf"\s*(?P<chosen>{_CLAUSE}+)",
        "我们决定采用 gRPC。",
        f"{_TRIED_OR_ASKED}|决定[权性]",
    ),
    Marker(
        "zh-must",
        rf"(?P<chosen>{_CLAUSE}+必须{_CLAUSE}+)",
        "所有接口必须有测试。",
        "我必须|不是必须|必须的|说|提示|报错|出现|显示|今天|明天|马上|你必须先",
    ),
)

DECLARING = frozenset(["decided", "decided-against", "declared", "from-now-on", "for-good"])
"""These say in so many words that it is a decision, so what stands around them does not matter."""

OPTIONS = (
    Marker("unwanted", rf"\b(?:i|we) (?:\w+ly )?(?:don'?t|do not|never) (?:want|allow) {_BANNED}"),
    Marker(
        "needless", rf"\b(?:we do(?:n'?t| not) need|no need for|get(?:ting)? rid of) {_REJECTED}"
    ),
    Marker("forbidden", rf"{_START}(?:we (?:should ?n[o']?t|must not)|don'?t|do not) {_BANNED}"),
    Marker("in-use", rf"\b(?:we (?:should )?(?:use|be using)|{_WE_ARE}using) {_FIRST}{_AFTER}"),
    Marker("picked", rf"{_ORDER}(?:use|go with|go for|stick with) {_FIRST}{_AFTER}"),
)
"""These mark nothing. They name the options of a sentence that the classifier found."""
