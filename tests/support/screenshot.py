"""Makes the pictures of the browser and the page, from an invented history on real nodes.

PYTHONPATH=tests python -m support.screenshot docs/browser.svg
PYTHONPATH=tests python -m support.screenshot docs/web.png
"""

import asyncio
import re
import sys
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from memspace.client.web.server import Server
from support.browsing import browsing
from support.chromium import launched
from support.claude import Transcript
from support.fake_secrets import github_token
from support.nodes import Network, pair

REPLY = """## Cause

Postgres on `db-2` moved behind **PgBouncer**, and staging still dials the old port.

- `6432` is the pooler; `5432` now listens on localhost only
- production was changed last week, which is why only staging broke"""

OTHERS = [
    ("laptop", "billing", 1, "Why do the invoice tests fail in CI?", "pytest -x tests/invoices",
     "redis.ConnectionError: Error 111, connection refused", 1),
    ("laptop", "orders", 5, "Retry the database at start-up", "pytest tests/test_startup.py",
     "test_retries_when_connection_refused PASSED", 0),
    ("desk", "infra", 75, "Put PgBouncer in front of db-2", "ansible-playbook db.yml",
     "db-2: connection pool ready on 6432", 0),
    ("desk", "search", 120, "The indexer stalls after an hour", "journalctl -u indexer",
     "worker 3: connection reset by peer", 0),
    ("laptop", "website", 220, "Preview server will not start", "npm run preview",
     "proxy error: connection refused (127.0.0.1:8080)", 1),
    ("desk", "infra", 400, "Rotate the bastion's host keys", "ssh bastion true",
     "ssh: connect to host bastion: connection timed out", 255),
    ("laptop", "billing", 900, "Handle declined cards in the webhook", "pytest tests/webhooks",
     "test_refused_payment_is_retried PASSED", 0),
]  # fmt: skip


def session(machine, workspace, hours_ago):
    start = datetime.now(UTC) - timedelta(hours=hours_ago)
    return Transcript(machine.folder, f"{workspace}-{hours_ago}", f"/srv/{workspace}", start)


def invent(network):
    """Returns the laptop, which reads the desk."""
    machines = {name: network.machine(name) for name in ("laptop", "desk")}
    deploy = session(machines["desk"], "orders", 26).title("Staging deploy cannot reach Postgres")
    deploy.prompt("The staging deploy fails with connection refused. Find out why.")
    failure = f"using GITHUB_TOKEN={github_token()}\nmigrate: db-2:5432: connection refused"
    deploy.command("./deploy.sh staging", failure, exit_code=1)
    listening = ["LISTEN  0.0.0.0:6432    pgbouncer", "LISTEN  127.0.0.1:5432  postgres"]
    deploy.command("ssh db-2 ss -ltnp", "\n".join(listening * 7))
    deploy.edit("config/staging.toml", 'host = "db-2"\nport = 5432', 'host = "db-2"\nport = 6432')
    deploy.reply(REPLY).prompt("Deploy again.")
    deploy.command("./deploy.sh staging", "3 migrations applied\nstaging is healthy")
    deploy.reply("Staging is up.").save()
    for device, workspace, hours, prompt, command, output, status in OTHERS:
        other = session(machines[device], workspace, hours).prompt(prompt)
        other.command(command, output, status).reply("Done.").save()
    pair(machines["desk"].serve(), machines["laptop"])
    machines["desk"].devices.share_all("laptop")
    return machines["laptop"]


async def picture(laptop):
    async with browsing(laptop, "connection refused", (140, 34), "/srv/orders") as user:
        await user.press(*["down"] * user.origins.index("desk/orders"))
        return user.app.export_screenshot(simplify=True)


def page_picture(network, laptop, path):
    """With a third device, which is asleep."""
    builder = network.machine("builder")
    nightly = session(builder, "images", 9).prompt("The nightly build cannot push its image")
    push = "docker push localhost:5000/api"
    nightly.command(push, "dial tcp 127.0.0.1:5000: connect: connection refused", 1)
    nightly.command("systemctl enable --now registry")
    nightly.command(push, "latest: pushed").reply("The registry was not running.").save()
    pair(builder.serve(), laptop, mine=True)
    laptop.sync()
    with laptop.here():
        laptop.memory.pull()
        builder.stop()
        server = Server(laptop.memory)
    (thread := threading.Thread(target=server.run)).start()
    try:
        with launched() as browser:
            page = browser.new_page(
                viewport={"width": 1040, "height": 644}, device_scale_factor=1.25
            )
            page.goto(f"{server.url}?q=conection+refused")
            page.wait_for_selector(".answered .cached")
            page.screenshot(path=path)
    finally:
        server.stop()
        thread.join()


def self_contained(svg):
    """Without the links to a web font."""
    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.S)
    svg = svg.replace("Fira Code,", "Menlo, Consolas, DejaVu Sans Mono,")
    return re.sub(r"\s*<!--.*?-->| +$", "", svg, flags=re.M)


if __name__ == "__main__":
    with TemporaryDirectory() as folder, Network(Path(folder)) as network:
        laptop, path = invent(network), Path(sys.argv[1])
        if path.suffix == ".png":
            page_picture(network, laptop, path)
        else:
            path.write_text(self_contained(asyncio.run(picture(laptop))), encoding="utf-8")
