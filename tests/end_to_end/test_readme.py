"""The README's commands, as a newcomer types them, on two machines of a LAN."""

import re
import shlex
from pathlib import Path

from support.namespaces import Lan
from support.nodes import PATIENCE, Network

ROOT = Path(__file__).parents[2]
TYPED = [
    (machine, shlex.split(line, comments=True))
    for machine, line in re.findall(
        r"^(\w*)\$ memspace(.*)", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE
    )
]


def test_its_commands_lead_to_a_search_of_both_machines(tmp_path):
    with Lan() as lan, Network(tmp_path) as network:
        desk, laptop = (network.machine(name, lan.host()) for name in ("desk", "laptop"))
        network.callback(desk.run, "node", "stop")
        for machine in (desk, laptop):
            session = machine.transcript("orders").prompt(f"deploy from the {machine.name}")
            session.command("make up", "connection refused", 2).command("make db").command(
                "make up"
            )
            session.save()

        laptop.put("app/db.py", "connect()\n" * 42)
        printed = {
            " ".join(arguments[:1]): laptop.run(*arguments).stdout
            for machine, arguments in TYPED
            if not machine and arguments != ["web"]  # it never ends, and has trials of its own
        }
        assert "connection refused" in printed["show"] and "make db" in printed["fix"]

        showing, typing = (arguments for machine, arguments in TYPED if machine)
        host = desk.spawn(*showing)
        laptop.run(typing[0], host.stdout.readline().strip(), *typing[2:])
        assert host.wait(PATIENCE) == 0
        hits = laptop.json("search", "connection refused")["hits"]
    assert sorted(hit["origin"] for hit in hits) == ["desk/orders", "laptop/orders"]
