"""Trains the classifier of decisions, cross-validates it by session, and writes its weights.

HOME holds the sessions that benchmarks/labels/development.toml names.
"""

import argparse
import random
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from memspace.client.evaluation.cases import read_cases
from memspace.client.evaluation.corpus import create
from memspace.client.evaluation.labels import lines_of
from memspace.node.recall.deciding import CLASSIFIER, THRESHOLD, Decider, is_sure
from memspace.node.recall.messages import Message, messages, setting
from memspace.node.recall.wording import WEIGHTS, Features
from memspace.node.sources.catalog import all_sources
from memspace.origin.recall import Decision
from memspace.origin.record import Record
from training.fitting import Example, fit
from training.rules import by_plain_rules

HERE = Path(__file__).parent
LABELS = HERE.parent / "benchmarks/labels/development.toml"
FOLDS, SEEDS = 5, (0, 1, 2)
THRESHOLDS = sorted({0.5, 1.0, 1.25, 1.5, 1.75, 2.0, THRESHOLD})
WORTH = {True: 2.0, None: 0.3, False: 1.0}
"""Decisions are few, and a doubtful message is more like one than not."""


class Labelled(NamedTuple):
    record: Record
    index: int
    message: Message
    is_decision: bool | None
    """None if it is doubtful."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    home = parser.parse_args().home
    real = list(labelled(read_home(home)))
    if not any(each.is_decision for each in real):
        parser.error(f"{home} holds no labelled session. docs/performance.md says how to get them.")
    cross_validate(real)
    WEIGHTS.write_bytes(array("b", fit([*made_up(), *map(example_of, real)])).tobytes())


def read_home(home: Path) -> list[Record]:
    places = {entry.name: {"paths": entry.places_under(home.resolve())} for entry in all_sources()}
    with TemporaryDirectory() as folder, create(Path(folder, "training"), None, places) as memory:
        memory.sync()
        return sorted(memory.export(raw=True), key=lambda r: (r.session_id, r.ref.number))


def labelled(records: Iterable[Record]) -> Iterator[Labelled]:
    sessions = {labels.id: labels for labels in read_cases(LABELS).sessions}
    for record in records:
        if labels := sessions.get(record.session_id):
            for index, message in messages(record):
                lines = lines_of(record.parts[index].text).keys()
                decides, is_doubtful = (lines & set(x) for x in (labels.decisions, labels.doubtful))
                label = True if decides else None if is_doubtful else False
                yield Labelled(record, index, message, label)


def made_up() -> Iterator[Example]:
    for name, is_decision in (("decisions.txt", True), ("others.txt", False)):
        for line in (HERE / name).read_text("utf-8").splitlines():
            if not line.startswith("#"):
                question, _, text = line.replace("\\n", "\n").rpartition(" => ")
                sentences = sentences_of(Message(text, question or None), [])
                yield Example(sentences, is_decision, WORTH[is_decision])


def example_of(real: Labelled) -> Example:
    sentences = sentences_of(real.message, setting(real.record, real.index))
    return Example(sentences, real.is_decision is not False, WORTH[real.is_decision])


def sentences_of(message: Message, around: Features) -> list[Features]:
    return [message.features(*each) + around for each in message.offered()]


def cross_validate(real: Sequence[Labelled]) -> None:
    """Each session is judged by weights that never saw it, once for each seed."""
    invented, examples = list(made_up()), [example_of(each) for each in real]
    judged: dict[float, list[tuple[Labelled, bool]]] = {threshold: [] for threshold in THRESHOLDS}
    sure: list[tuple[Labelled, bool]] = []
    for seed in SEEDS:
        sessions = sorted({each.record.session_id for each in real})
        random.Random(seed).shuffle(sessions)
        for fold in range(FOLDS):
            held = [each.record.session_id in sessions[fold::FOLDS] for each in real]
            weights = fit(invented + [e for e, out in zip(examples, held, strict=True) if not out])
            unseen = [each for each, out in zip(real, held, strict=True) if out]
            for threshold, verdicts in judged.items():
                is_listed = lister(Decider({}, weights, threshold))
                verdicts += [(each, is_listed(each)) for each in unseen]
            is_in_packet = lister(Decider({}, weights), is_sure)
            sure += [(each, is_in_packet(each)) for each in unseen]
    marked = lister(Decider({CLASSIFIER: ""}, fit(invented)))
    report("markers alone", [(each, marked(each)) for each in real])
    report("markers and plain rules", [(e, marked(e) or by_plain_rules(e.message)) for e in real])
    for threshold, verdicts in judged.items():
        report(f"markers and classifier, from {threshold}", verdicts)
    report("sure enough for the packet", sure)


def lister(
    decider: Decider, counts: Callable[[Decision], bool] = bool
) -> Callable[[Labelled], bool]:
    return lambda each: any(
        made.ref.part == each.index + 1 and counts(made) for made in decider.decisions(each.record)
    )


def report(name: str, verdicts: Sequence[tuple[Labelled, bool]]) -> None:
    listed = [each.is_decision for each, is_listed in verdicts if is_listed]
    right, wrong = listed.count(True), listed.count(False)
    wanted = sum(each.is_decision is True for each, _ in verdicts)
    print(f"{name:36}precision {right / max(right + wrong, 1):.2f}  recall {right / wanted:.2f}")


if __name__ == "__main__":
    main()
