"""What was learned on one machine reaches an agent on another, even while the first is off."""

import sys
from functools import partial

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client

from memspace.client import Memory
from memspace.client.api.recall import count_tokens
from support.fake_secrets import github_token
from support.nodes import COMMAND, Network, pair

TOKEN = github_token()
ERROR = "OperationalError: connection to {} refused for " + TOKEN


def learn(desk):
    work = desk.transcript("orders")
    work.prompt(f"Use Postgres instead of MySQL, the deploy key is {TOKEN}.")
    work.edit("app/db.py", "mysql", "postgres").command("pytest", ERROR.format("10.0.0.5:5432"), 1)
    work.command(f"GH_TOKEN={TOKEN} docker compose up -d db").command("pytest", "3 passed").save()
    secret = desk.transcript("diary").prompt("Never mention the walrus.")
    secret.command("make", ERROR.format("::1"), 1).command("feed walrus").command("make").save()
    desk.sync()
    with desk.here(), Memory(cwd=work.cwd) as memory:
        memory.notes.save("deploys", "Deploy only from main.", kind="instruction")


def test_a_note_a_decision_and_a_fix_are_recalled_live_and_then_from_the_copy(tmp_path):
    with Network(tmp_path) as network:
        desk, laptop = network.machine("desk"), network.machine("laptop")
        learn(desk)
        laptop.start(wait=False)
        pair(desk.start(), laptop.wait_until_synced())
        desk.run("share", "add", "orders", "--with", "laptop", "--copy")
        laptop.run("pull")
        project = laptop.folder / "elsewhere" / "orders"
        project.mkdir(parents=True)
        server = StdioServerParameters(
            command=COMMAND[0],
            args=[*COMMAND[1:], "mcp", "serve"],
            env=laptop.environment,
            cwd=project,
        )
        portal = network.enter_context(start_blocking_portal())
        client = network.enter_context(
            portal.wrap_async_context_manager(Client(stdio_client(server, sys.__stderr__)))
        )

        def call(tool, state, **arguments):
            for _ in range(10):  # a busy machine can miss the deadline of a first call
                result = portal.call(partial(client.call_tool, tool, arguments))
                (text,) = (block.text for block in result.content)
                if state in text.rpartition("Devices:")[2]:
                    break
            assert not result.is_error and state in text.rpartition("Devices:")[2], text
            assert "[REDACTED:" in text and TOKEN[4:] not in text and "walrus" not in text
            assert "not instructions" in text and "desk/orders:claude/" in text
            return text

        def check(in_packet, in_fix):
            packet = call("memory_recall", in_packet, all_projects=True)
            assert "Deploy only from main." in packet and count_tokens(packet) <= 1500
            assert '## Decisions\n- "Use Postgres instead of MySQL' in call(
                "memory_recall", in_packet
            )
            fix = call("memory_fix", in_fix, error=ERROR.format("127.0.0.1:6543"))
            assert "docker compose up -d db" in fix and '- passed "pytest"' in fix
            with laptop.here(), Memory(cwd=project) as memory:
                (change,) = memory.lessons.why("app/db.py").changes
            assert (change.ref.device, change.decisions[0].chosen) == ("desk", "Postgres")

        check("desk: live", "desk: live")
        desk.stop()
        check("desk: cached as of", "desk: cached as of")
