"""`memspace eval`: how right the answers are, on a packaged corpus or on real history."""

import os
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import asdict, replace

from memspace.client.evaluation.cases import read_cases
from memspace.client.evaluation.corpus import PARTS, Rig, create, load_cases, load_corpus, packaged
from memspace.client.evaluation.damage import DAMAGES
from memspace.client.evaluation.judging import PartReport, Report, Trial, summarise
from memspace.client.evaluation.labels import score
from memspace.client.memory import Memory
from memspace.node.sources.catalog import all_sources
from memspace.node.system.config import Semantic, read_config
from memspace.node.system.home import Home
from memspace.origin import notes
from memspace.origin.answer import DeviceState, Hit
from memspace.origin.errors import BadInput

__all__ = ["PARTS", "Report", "evaluate_corpus", "evaluate_home", "evaluate_queries"]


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
    memory: Memory, path: str | os.PathLike[str], *, semantic: bool = False, damaged: bool = False
) -> Report:
    """Only a forbidden hit is a failure, since there is no baseline."""
    cases = read_cases(path)
    trials = [Trial(memory, case, semantic) for case in cases.queries]
    part = summarise(Path(path).name, [trial.outcome() for trial in trials])
    report = Report(semantic=semantic, parts=[part], failures=[*_forbidden(part)])
    for name, damage in DAMAGES.items() if damaged else ():
        texts = ((case, damage(case.text)) for case in cases.queries)
        varied = [replace(case, text=text) for case, text in texts if text]
        report.parts.append(summarise(name, [Trial(memory, c, semantic).outcome() for c in varied]))
        report.failures += _forbidden(report.parts[-1])
    labels = score(memory, cases.sessions, cases.errors)
    return replace(report, labels=labels, devices=_lacking(trials))


def evaluate_home(
    home: str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    semantic: bool = False,
    damaged: bool = False,
) -> Report:
    """On the history under another home folder, in a temporary archive."""
    read_cases(path)  # a mistake in it should not wait for the sync
    if not os.path.isdir(home):
        raise BadInput(f"There is no folder {home}. Give one that holds .claude or the like.")
    places = {entry.name: {"paths": entry.places_under(Path(home))} for entry in all_sources()}
    with (
        TemporaryDirectory(prefix="memspace-eval-") as folder,
        create(Path(folder, "eval"), _chosen_model() if semantic else None, places) as memory,
    ):
        memory.sync()
        return evaluate_queries(memory, path, semantic=semantic, damaged=damaged)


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
