"""Which later decisions take the place of an earlier one."""

import pytest

from memspace.node.recall.deciding import with_options
from memspace.node.recall.replacing import replaces
from memspace.origin.recall import Decision
from memspace.origin.ref import Ref


def said(text):
    question, _, answer = text.rpartition("? ")
    ref = Ref.parse("claude/k3f9a2xq7m/1")
    return with_options(Decision(ref=ref, text=answer, marker="", question=question or None))


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("Use MySQL instead of SQLite.", "Use Postgres instead of MySQL."),
        ("we use jest for the unit tests", "We're switching from Jest to Vitest."),
        ("timestamps should be stored as UTC", "no, timestamps should be stored as epochs"),
        ("let's use redis for the job queue", "actually, use sqs for the job queue, it is cheap"),
        ("the timeout should be 20 seconds", "the timeout should be 50 seconds"),
        ("port 80 must be open", "no, port 443 must be open"),
        ("the page size should be 20", "no, the page size should be 50"),
        ("i dont want retries in the client", "actually we do want retries in the client"),
        ("Always squash merges.", "Never squash merges."),
        ("Stop using lodash.", "Let's use lodash."),
        ("Where do uploads go? S3", "Where do uploads go? The local disk"),
    ],
)
def test_replaced(earlier, later):
    assert replaces(said(later), said(earlier))


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("Let's use Postgres.", "Never use Postgres for sessions."),
        ("Always use Redis for the cache.", "Use SQS instead of Redis for the queue."),
        ("use ruff for linting", "use mypy for linting"),
        ("port 80 must be open", "port 443 must be open"),
        ("we support python 3.11", "we support python 3.12"),
        ("logs should go to stdout", "logs should go to syslog"),
        ("Never log to stdout.", "Never log to syslog."),
        ("Never call service1.", "Never call service2."),
        ("Stop using moment.", "Use date-fns instead of moment."),
        ("let's use redis for the cache", "let's use sqs for the job queue"),
        ("timestamps should be stored as UTC", "prices should be stored as cents"),
        ("the page size should be 20", "the pool size should be 50"),
        ("Where do uploads go? S3", "Where do logs go? S3 as well"),
    ],
)
def test_both_stand(earlier, later):
    assert not replaces(said(later), said(earlier))
