"""Forgetting in the kept copies of removed devices."""

from contextlib import closing

from memspace.client.api.context import Context
from memspace.client.api.erasures import Erasure, describe_plan, plan_ref
from memspace.node.access.viewer import Owner
from memspace.node.archive import forgetting
from memspace.node.archive.archive import LONGEST_WAIT_SECONDS
from memspace.node.copies.copy import Copy
from memspace.node.copies.erasing import erase_forgotten, record_plan
from memspace.node.copies.folder import CopyFolder
from memspace.origin.errors import MemspaceError, NotFound
from memspace.origin.ref import Ref


class KeptHistory:
    def __init__(self, context: Context, device: str, folder: CopyFolder) -> None:
        if context.agent:
            raise MemspaceError(
                f"This may be all that is left of {device}'s history, so an agent may not forget "
                "any of it. Ask the user to run `memspace forget` in their own terminal."
            )
        self._context, self._device, self._folder = context, device, folder

    def would_forget(self, target: str) -> Erasure:
        with closing(self._folder.open()) as copy:
            return self._plan(copy, target)[1]

    def forget(self, targets: list[str]) -> list[Erasure]:
        context, folder = self._context, self._folder
        with folder.locked(LONGEST_WAIT_SECONDS):
            with closing(folder.open()) as copy:
                planned = [self._plan(copy, target) for target in targets]
                members, taken = self._held(copy, context.sets.saved_refs()), set[int]()
                for plan, erasure in planned:
                    record_plan(copy, plan)
                    erasure.records = len({*plan.records} - taken)  # an earlier one may overlap
                    taken.update(plan.records)
                    detail = f"a {plan.kind} in the kept copy of {self._device}"
                    context.history.audit.change("forget", detail, records=erasure.records)
            erase_forgotten(folder)
            with closing(folder.open()) as copy:
                context.sets.discard(members - self._held(copy, members))
        return [erasure for _, erasure in planned]

    def _plan(self, copy: Copy, target: str) -> tuple[forgetting.ErasePlan, Erasure]:
        reader, name = copy.reader(self._device, copy.viewer(Owner())), target.strip().lower()
        if name.count("/") == 1 and ":" not in name:
            ids = {f"{self._device}/{w.name}": w.id for w in copy.workspaces()}
            if name not in ids:
                raise NotFound(f"No origin is called {name[:80]!r}. `memspace origins` lists them.")
            plan = forgetting.plan_workspace(copy.db, ids[name])
        else:
            plan, target = plan_ref(copy.db, reader, Ref.parse(target))
        erasure = describe_plan(reader, plan, target, self._context.home.path)
        erasure.kept_copy = self._device
        return plan, erasure

    def _held(self, copy: Copy, refs: set[Ref]) -> set[Ref]:
        reader = copy.reader(self._device, copy.viewer(Owner()))
        return {
            ref
            for ref in refs
            if ref.device == self._device
            and (reader.summary(ref.session) if ref.number is None else reader.locate(ref)[1])
        }
