"""Knows a prompt that only nods, or asks for a routine step, and so tells a reader nothing."""

import re

_WORDS = frozenset(
    """a add again ahead all b both c alright also amend and are can carry changes commit
    committed continue cool could create do done draft everything exit fine first
    fix for go good great hello hey hi hmm is it keep going let let's lets lgtm
    looks make me merge my n next nice no nope now ok okay on one open option out
    perfect please pls plz pr proceed push ready retry right run s same second ship
    so sounds sure thank thanks that the them then these this those thx too try up
    us wait was we with y yea yeah yep yes you yup ja nein bitte danke weiter oui
    non merci si sí gracias vale sim да нет
    mach das passt gut genau super nochmal und
    好 好的 是 是的 可以 继续 提交 谢谢 对 对的 行 嗯 没问题 はい 続けて 네
    """.split()  # noqa: SIM905
)
_LONGEST = 80


def says_little(prompt: str) -> bool:
    text = prompt.strip().casefold().replace("’", "'")
    if len(text) > _LONGEST:
        return False
    text = text.replace("吧", "")  # it softens any word, with no space between
    is_slash_command = re.fullmatch(r"/[\w:-]+|\[image left out\]", text)
    return bool(is_slash_command) or _WORDS.issuperset(re.findall(r"[^\W\d]+(?:'s)?", text))
