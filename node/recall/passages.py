"""Widens a deciding sentence to the passage that it needs in order to make sense alone."""

import re
from collections.abc import Callable, Sequence

from memspace.node.recall.sentences import Sentence

_SHORT, _LONGEST = 200, 600
_ITEM = re.compile(r"[-*•] ")
_REFERS_BACK = re.compile(
    r"\W*(?:(?:so|but|and|then|instead|otherwise|in that case)\b"
    r"|(?:\w+\W+){0,3}?(?:it|this|that|them|these|those)\b)",
    re.IGNORECASE,
)


def passage(
    prompt: str,
    sentences: Sequence[Sentence],
    deciding: Sentence,
    belongs: Callable[[Sentence], bool],
) -> list[Sentence]:
    """With what it refers back to, its list and a short reason. Only space lies between them."""
    at, run = sentences.index(deciding), [deciding]
    for before in reversed(sentences[:at]):
        gap = prompt[before.end : run[0].start]
        if gap.strip() or deciding.end - before.start > _LONGEST // 2:
            break
        is_meant = run[0] is deciding and "\n" not in gap and _REFERS_BACK.match(deciding.bare)
        if not (is_meant or _continues_list(gap, run[0])):
            break
        run.insert(0, before)
    for after in sentences[at + 1 :]:
        gap, length = prompt[run[-1].end : after.start], after.end - run[0].start
        if gap.strip() or length > _LONGEST:
            break
        is_announced = deciding.text.endswith(":") and (run[-1] is deciding or gap.count("\n") < 2)
        is_reason = "\n" not in gap and length <= _SHORT and belongs(after)
        if not (is_announced or is_reason or _continues_list(gap, after)):
            break
        run.append(after)
    return run


def _continues_list(gap: str, sentence: Sentence) -> bool:
    return gap.count("\n") == 1 and _ITEM.match(sentence.text) is not None
