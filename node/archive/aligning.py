"""Matches the parts of a turn that is told again with those that are stored. It is pure."""

from memspace.node.access.exclusions import EXCLUDED
from memspace.origin.record import Part

_SHORTEST_PREVIEW = 1000
_MOST_INSERTED = 64
_SAID = ("prompt", "summary", "context")
_RESULTS = ("output", "tool_result")


def in_stored_order(old: list[Part], new: list[Part], has_grown: bool) -> list[Part]:
    """The new parts, each in the place of the one that it was. Those that are new come last.

    They stay as they are if they cannot be matched, or if a call has since got its result.
    """
    placed: list[Part] = []
    late: list[Part] = []
    at = 0
    for part in old:
        ahead = new[at : at + _MOST_INSERTED]
        steps = (n for n, other in enumerate(ahead) if _is_same(part, other) or _fits(part, other))
        step = next(steps, None)
        moved = next((other for other in late if _is_same(part, other)), None)
        if moved and step != 0:
            late.remove(moved)
            placed.append(moved)
        elif step is not None:
            late += ahead[:step]
            placed.append(ahead[step])
            at += step + 1
        elif ahead and _may_replace(part, ahead[0]):
            placed.append(ahead[0])
            at += 1
        elif part.kind in _SAID:  # such as a queued message that was taken back
            placed.append(Part("context", ""))
        else:
            return new
    if has_grown and any(part.kind not in _SAID for part in late):
        return new
    return placed + late + new[at:]


def _is_same(old: Part, new: Part) -> bool:
    return old.text == new.text and (old.kind == new.kind or {old.kind, new.kind} <= {*_SAID})


def _fits(old: Part, new: Part) -> bool:
    return is_cut_from(old, new) or is_cut_from(new, old)


def _may_replace(old: Part, new: Part) -> bool:
    if old.kind in _RESULTS:
        return new.kind in (*_RESULTS, *_SAID)
    return old.kind == new.kind or {old.kind, new.kind} <= {*_SAID} or _is_reread(old, new)


def is_cut_from(whole: Part, part: Part) -> bool:
    if part == EXCLUDED:
        return whole.kind in ("command", "output")
    is_preview = part.kind == whole.kind and _SHORTEST_PREVIEW <= len(part.text) < len(whole.text)
    return is_preview and part.kind in _RESULTS and whole.text.startswith(part.text)


def union(old: list[Part], new: list[Part]) -> list[Part]:
    """The old parts in their places, each updated if a new one continues it, then the rest."""
    if len(old) <= len(new) and all(map(_is_reread, old, new)):
        return new
    rest = [part for part in new if part.text or part.kind != "context"]
    parts = []
    for part in old:
        heir = next((other for other in rest if _continues(part, other)), None)
        if heir is not None:
            rest.remove(heir)
        unsettled = heir is not None and heir.status == "unknown" and heir.text == part.text
        parts.append(part if heir is None or unsettled else heir)
    return parts + rest


def _continues(old: Part, new: Part) -> bool:
    if old.kind != new.kind or (old.kind == "context" and not old.text):
        return _is_same(old, new)
    if new.text.startswith(old.text):
        return True
    # Where each token had a part, those that were only space had none.
    return old.kind == "thinking" and _unspaced(new).startswith(_unspaced(old))


def _unspaced(part: Part) -> str:
    return "".join(part.text.split())


def _is_reread(old: Part, new: Part) -> bool:
    """A later parser may see a command or an edit in what an earlier one took for any call."""
    if old.kind == "tool_call" and new.kind in ("command", "edit"):
        return True
    if old.kind == "tool_result" == new.kind and old.text == new.text:
        return True  # an edit's result names no tool
    return old == new or (old.kind, new.kind, old.text) == ("tool_result", "output", new.text)
