"""`memspace eval`: how well search ranks, on a packaged corpus or on queries of one's own."""

import os
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import asdict, replace

from memspace.client.evaluation.cases import read_cases
from memspace.client.evaluation.corpus import PARTS, Rig, load_cases, load_corpus, packaged
from memspace.client.evaluation.judging import Judge, PartReport, Report, ask, summarise, within
from memspace.client.memory import Memory
from memspace.node.system.config import Semantic, read_config
from memspace.node.system.home import Home
from memspace.origin import notes
from memspace.origin.answer import Answer, DeviceState, Hit
from memspace.origin.errors import BadInput
from memspace.origin.record import Record
from memspace.origin.ref import Ref

__all__ = ["PARTS", "Report", "evaluate_corpus", "evaluate_queries"]


def evaluate_corpus(parts: Sequence[str] = PARTS, *, semantic: bool = False) -> Report:
    """No history of this machine is read; with `semantic`, its choice of model is."""
    if unknown := set(parts) - set(PARTS):
        raise BadInput(f"The corpus has no part {min(unknown)[:80]!r}. Use {' or '.join(PARTS)}.")
    settings = _chosen_model() if semantic else None
    baseline = tomllib.loads(packaged("baseline"))["semantic" if semantic else "keywords"]
    report = Report(semantic=semantic, parts=[], failures=[])
    for name in dict.fromkeys(parts):
        part = _run_part(name, settings, report.devices)
        report.parts.append(part)
        report.failures += [*_forbidden(part), *_shortfalls(part, baseline[name])]
    return report


def evaluate_queries(
    memory: Memory, path: str | os.PathLike[str], *, semantic: bool = False
) -> Report:
    """Only a forbidden hit is a failure, since there is no baseline."""
    cases, outcomes = read_cases(path), []
    devices: list[DeviceState] = []
    for case in cases:
        hits = _heard(ask(memory, case, semantic), devices)
        judge = Judge(cache(partial(_records, within(memory, case.folder))), semantic)
        outcomes.append(judge.judge(memory, case, hits))
    part = summarise(Path(path).name, outcomes)
    return Report(semantic=semantic, parts=[part], devices=devices, failures=[*_forbidden(part)])


def _chosen_model() -> Semantic:
    """A model's folder may be relative to the config, and the temporary devices are elsewhere."""
    config = Home().config
    chosen = read_config(config).semantic
    if chosen.model and not chosen.endpoint and (config.parent / chosen.model).is_dir():
        return replace(chosen, model=str(config.parent / chosen.model))
    return chosen


def _records(memory: Memory, ref: Ref) -> list[Record]:
    return memory.show(ref).records


def _run_part(name: str, settings: Semantic | None, devices: list[DeviceState]) -> PartReport:
    semantic, outcomes = settings is not None, []
    shared = possible = 0
    with TemporaryDirectory(prefix="memspace-eval-") as folder, ExitStack() as stack:
        rig = Rig(load_corpus(name), Path(folder), stack, settings)
        judge = Judge(rig.read, semantic)
        for case in load_cases(name):
            hits = _heard(ask(rig.asker, case, semantic), devices)
            outcomes.append(judge.judge(rig.asker, case, hits))
            alone = ask(rig.single, case, semantic).hits
            shared += len({*map(_identity, hits)} & {*map(_identity, alone)})
            possible += max(len(hits), len(alone))
    part = summarise(name, outcomes)
    part.overlap = round(shared / max(1, possible), 4)
    return part


def _heard(answer: Answer, devices: list[DeviceState]) -> list[Hit]:
    """The hits. A device that did not answer in full joins `devices`, once for each reason."""
    told = {(device.name, device.state, device.note) for device in devices}
    lacking = (device for device in answer.devices if device.state != "live" or device.note)
    devices += [d for d in lacking if (d.name, d.state, d.note) not in told]
    return answer.hits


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
