"""What a sync leaves in the archive. Only `found` commits the index, which is the slow step."""

from memspace.node.archive.writer import Writer
from memspace.node.sync.plan import plan
from memspace.node.sync.reading import FileReader
from memspace.node.sync.run import refresh_masks
from memspace.node.sync.storing import Storer


def archive(memory, reparse=False):
    """Stores what is new, and returns the writer, which counts `added` and `updated`."""
    history = memory.history
    with history.writing(0):
        if reparse:
            history.db.run("UPDATE files SET reading = ''")
        refresh_masks(history)
        reader, writer = (
            FileReader(history.exclusions(), history.redactor),
            Writer(history),
        )
        list(Storer(history.db, writer).batches((job, reader.read(job)) for job in plan(history)))
    return writer


def archived(memory, reparse=False):
    archive(memory, reparse)
    return list(memory.export(raw=True))


def found(memory, query):
    memory.sync()
    return memory.search(query).hits


def texts(memory, kind):
    return [part.text for record in archived(memory) for part in record.parts if part.kind == kind]


def tokens(memory):
    archive(memory)
    return memory.history.db.row("SELECT sum(input), sum(output), sum(cache_read) FROM usage")


def skipped(memory, source):
    archive(memory)
    return next(status.skipped for status in memory.status().sources if status.name == source)
