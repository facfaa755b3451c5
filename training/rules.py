"""The best rules without weights, which the classifier must beat to be worth keeping."""

from memspace.node.recall.cues import normal
from memspace.node.recall.messages import Message
from memspace.node.recall.wording import tokens_of

STRONG = {"we-should", "want-not", "need-not", "we-are", "we-do", "option", "verdict"}
WEAK = {"if-then", "lets-add", "lets-do", "we-need"}
AGAINST = {"trouble", "hedge", "told"}


def by_plain_rules(message: Message) -> bool:
    """A strong cue or two fair ones, in a person's own sentence that is about no fault."""
    if {"formal", "impersonal", "review"}.intersection(message.tone):
        return False
    for sentence, cues in message.offered():
        kinds = {token.kind for token in tokens_of(normal(sentence.bare))}
        if not kinds & AGAINST and (STRONG.intersection(cues) or len(set(cues) - WEAK) > 1):
            return True
    return False
