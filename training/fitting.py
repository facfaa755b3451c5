"""Fits the weights: logistic regression, in which a message's odds are the sum of its sentences'.

Labels name messages, so which sentence decides is left to the fit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from memspace.node.recall.wording import BUCKETS, SCALE, Features

STEPS = 100
RATE = 0.12
PENALTY = 1.0


class Example(NamedTuple):
    sentences: list[Features]
    is_decision: bool
    worth: float = 1.0


def fit(examples: Sequence[Example]) -> list[int]:
    """Adam on all of them at once, from zero, so the same examples give the same weights."""
    examples = [example for example in examples if example.sentences]
    sentences = [(n, each) for n, example in enumerate(examples) for each in example.sentences]
    entries = [
        (number, bucket, value)
        for number, (_, features) in enumerate(sentences)
        for value, group in features
        for bucket in sorted(group)
    ]
    sentence, bucket, value = map(np.array, zip(*entries, strict=True))
    message = np.array([number for number, _ in sentences])
    wanted = np.array([example.is_decision for example in examples])
    worth = np.array([example.worth for example in examples])
    # What one message alone has says nothing of others, and could tell of its words.
    holders = np.unique(message[sentence] * BUCKETS + bucket) % BUCKETS
    is_common = np.bincount(holders, minlength=BUCKETS) > 1

    weights, mean, square = np.zeros((3, BUCKETS))
    for step in range(1, STEPS + 1):
        odds = np.exp(np.bincount(sentence, weights[bucket] * value))
        total = np.bincount(message, odds)
        error = worth * (total / (1 + total) - wanted)
        share = error[message] * odds / total[message]
        slope = np.bincount(bucket, share[sentence] * value, BUCKETS) + PENALTY * weights
        slope *= is_common
        mean, square = 0.8 * mean + 0.2 * slope, 0.99 * square + 0.01 * slope**2
        pace = RATE * (1 - step / (STEPS + 1))
        weights -= pace * mean / (1 - 0.8**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
    return np.rint(weights * SCALE).clip(-127, 127).astype(int).tolist()
