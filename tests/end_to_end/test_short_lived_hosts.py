"""A CI job's two lines, with the real command in a fresh HOME."""

import json
import shutil
import subprocess
from contextlib import closing

import anyio
import pytest
from mcp import Client, StdioServerParameters

from support.nodes import COMMAND, PATIENCE
from support.store import s3_server
from support.tokens import TokenMachine, check_out

REMOTE = "https://example.com/acme/orders.git"


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    if request.param == "folder":
        yield (tmp_path / "the store").as_uri(), {}
    else:
        with s3_server(tmp_path / "minio") as variables:
            yield "s3://bucket/memspace", variables


def output(machine, project, *arguments, input=""):
    process = machine.spawn(*arguments, cwd=project, stdin=subprocess.PIPE)
    out, err = process.communicate(input, timeout=PATIENCE)
    assert process.returncode == 0, err
    return out


async def through_mcp(machine, project):
    program, *arguments = COMMAND
    server = StdioServerParameters(
        command=program, args=[*arguments, "mcp", "serve"], env=machine.environment, cwd=project
    )
    async with Client(server) as client:
        return (await client.call_tool("memory_search", {"query": "quokka"})).content[0].text


def test_a_job_recalls_its_project_and_its_history_outlives_it(
    network, tmp_path, store, monkeypatch
):
    (url, variables), desk = store, network.machine("desk")
    orders = check_out(desk, "orders", REMOTE)
    desk.transcript("orders").prompt("quokka build").reply("Pinned the compiler.").save()
    desk.transcript("payroll").prompt("quokka salaries").save()
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    desk.devices.store.set(url)
    token = desk.json("token", "create", "ci", "--read", "orders", "--expires", "2h")["token"]

    job = network.enter_context(closing(TokenMachine(tmp_path / "job", token, **variables)))
    app = check_out(job, "app", "git@example.com:acme/orders")
    assert "1 record received" in job.run("pull").stdout
    for answer in (
        output(job, app, "search", "quokka", "--here"),
        output(job, app, "hook", "--recall", input=json.dumps({"cwd": str(app)})),
        anyio.run(through_mcp, job, app),
    ):
        assert "quokka build" in answer and "salaries" not in answer
    job.transcript("app").prompt("axolotl failure").save()
    assert "desk: 1 record pushed" in job.run("push").stdout
    job.variables["MEMSPACE_TOKEN"] = token[:-5]
    error = job.run("push", status=2).stderr
    assert "cut short" in error and token[20:40] not in error
    shutil.rmtree(tmp_path / "job")

    assert "ci: 1 record received" in desk.run("pull").stdout
    (hit,) = json.loads(output(desk, orders, "search", "axolotl", "--here", "--json"))["hits"]
    assert hit["ref"].startswith("ci/app:")
    (listed,) = desk.json("token", "list")
    assert (listed["state"], listed["reads"]) == ("active", ["orders"]) and listed["last_push"]
    desk.run("device", "remove", "ci", "--keep")
    assert "axolotl" in desk.run("search", "axolotl").stdout
    late = network.enter_context(closing(TokenMachine(tmp_path / "late", token, **variables)))
    assert "revoked" in late.run("push", status=1).stderr
