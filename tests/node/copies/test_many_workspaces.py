"""A pull does a fixed amount of work for each workspace."""

from unittest import mock

from memspace.node.access.sharing import Sharing
from memspace.node.archive.reader import Reader
from memspace.node.copies.folder import CopyFolder


def test_nothing_goes_through_every_workspace_for_each_one(desk, memory):
    def work_of_pull(numbers):
        for number in numbers:
            desk.transcript(f"project{number}").prompt(f"parser {number}").save()
        desk.sync()
        with (
            mock.patch.object(Sharing, "readable", autospec=True) as viewers,
            mock.patch.object(CopyFolder, "lease", autospec=True) as leases,
            mock.patch.object(Reader, "rows", autospec=True) as queries,
        ):
            viewers.side_effect, leases.side_effect, queries.side_effect = originals
            assert memory.pull().devices[0].received == len(numbers)
        wide = sum(len(call.args[0].viewer.workspaces) > 1 for call in queries.call_args_list)
        return viewers.call_count, leases.call_count, wide

    originals = Sharing.readable, CopyFolder.lease, Reader.rows
    memory.pull()
    few, many = work_of_pull(range(3)), work_of_pull(range(3, 40))
    assert all(more <= fewer + 2 for fewer, more in zip(few, many, strict=True)), (few, many)
