"""`memspace eval`: how well search ranks, on a packaged corpus or on queries of one's own."""

import os
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import asdict, replace

from memspace.client.evaluation.cases import read_cases
from memspace.client.evaluation.corpus import PARTS, Rig, load_cases, load_corpus, packaged
from memspace.client.evaluation.judging import PartReport, Report, Trial, summarise
from memspace.client.memory import Memory
from memspace.node.system.config import Semantic, read_config
from memspace.node.system.home import Home
from memspace.origin import notes
from memspace.origin.answer import DeviceState, Hit
from memspace.origin.errors import BadInput

__all__ = ["PARTS", "Report", "evaluate_corpus", "evaluate_queries"]


def evaluate_corpus(parts: Sequence[str] = PARTS, *, semantic: bool = False) -> Report:
    """No history of this machine is read; with `semantic`, its choice of model is."""
    if unknown := set(parts) - set(PARTS):
        raise BadInput(f"The corpus has no part {min(unknown)[:80]!r}. Use {' or '.join(PARTS)}.")
    settings = _chosen_model() if semantic else None
    baseline = tomllib.loads(packaged("baseline"))["semantic" if semantic else "keywords"]
    runs = [_run_part(name, settings) for name in dict.fromkeys(parts)]
    devices = _lacking([trial for _, trials in runs for trial in trials])
    report = Report(semantic=semantic, parts=[p for p, _ in runs], devices=devices, failures=[])
    for part in report.parts:
        report.failures += [*_forbidden(part), *_shortfalls(part, baseline[part.name])]
    return report


def evaluate_queries(
    memory: Memory, path: str | os.PathLike[str], *, semantic: bool = False
) -> Report:
    """Only a forbidden hit is a failure, since there is no baseline."""
    trials = [Trial(memory, case, semantic) for case in read_cases(path)]
    part = summarise(Path(path).name, [trial.outcome() for trial in trials])
    failures, devices = [*_forbidden(part)], _lacking(trials)
    return Report(semantic=semantic, parts=[part], devices=devices, failures=failures)


def _chosen_model() -> Semantic:
    """A model's folder may be relative to the config, and the temporary devices are elsewhere."""
    config = Home().config
    chosen = read_config(config).semantic
    if chosen.model and not chosen.endpoint and (config.parent / chosen.model).is_dir():
        return replace(chosen, model=str(config.parent / chosen.model))
    return chosen


def _run_part(name: str, settings: Semantic | None) -> tuple[PartReport, list[Trial]]:
    semantic, cases = settings is not None, load_cases(name)
    with TemporaryDirectory(prefix="memspace-eval-") as folder, ExitStack() as stack:
        rig = Rig(load_corpus(name), Path(folder), stack, settings)
        trials = [Trial(rig.asker, case, semantic, rig.read) for case in cases]
        part = summarise(name, [trial.outcome() for trial in trials])
        alone = [Trial(rig.single, case, semantic).answer.hits for case in cases]
    pairs = list(zip((trial.answer.hits for trial in trials), alone, strict=True))
    shared = sum(len({*map(_identity, one)} & {*map(_identity, other)}) for one, other in pairs)
    part.overlap = round(shared / max(1, sum(max(map(len, pair)) for pair in pairs)), 4)
    return part, trials


def _lacking(trials: list[Trial]) -> list[DeviceState]:
    """The devices that did not answer in full, once for each reason."""
    lacking = (d for trial in trials for d in trial.answer.devices if d.state != "live" or d.note)
    return list({(d.name, d.state, d.note): d for d in lacking}.values())


def _identity(hit: Hit) -> object:
    """A note gets a ref of its own in each archive that it is saved in."""
    return hit.snippet if hit.source == notes.SOURCE else (hit.ref.session, hit.ref.number)


def _forbidden(part: PartReport) -> Iterator[str]:
    for outcome in part.outcomes:
        for each in outcome.surfaced:
            yield f"{part.name}: {outcome.text!r} surfaced {each.ref} through {each.through}"


def _shortfalls(part: PartReport, floors: dict[str, float]) -> Iterator[str]:
    measured = {**(asdict(part.overall) if part.overall else {}), "overlap": part.overlap}
    for name, floor in floors.items():
        if (value := measured[name] or 0) < floor:
            yield f"{part.name}: {name} is {value}, below the baseline of {floor}"
