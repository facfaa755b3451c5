import json
import shutil
import subprocess
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.nodes import PATIENCE
from support.three_devices import pair_and_search

ROOT = Path(__file__).parents[2]
NAMES = ("desk", "laptop", "server")


class Container:
    def __init__(self, compose, name, stack):
        self.name = name
        self._prefix = [*compose.compose_command_property, "exec", "-T", name]
        self._stack = stack

    def spawn(self, *arguments):
        command = [*self._prefix, "memspace", *arguments]
        process = subprocess.Popen(
            command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def run(self, *arguments):
        return self._execute("memspace", *arguments)

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def put(self, path, text):
        self._execute("sh", "-c", 'mkdir -p "${1%/*}" && cat >"$1"', "sh", str(path), text=text)

    def _execute(self, *command, text=""):
        options = {"capture_output": True, "text": True, "timeout": PATIENCE}
        done = subprocess.run([*self._prefix, *command], cwd=ROOT, input=text, **options)
        assert done.returncode == 0, done.stderr
        return done


@pytest.fixture
def containers(monkeypatch):
    if shutil.which("docker") is None:
        pytest.skip("Docker is not installed")
    for needed, command in {"Compose plugin": ["compose", "version"], "engine": ["info"]}.items():
        if subprocess.run(["docker", *command], capture_output=True, timeout=PATIENCE).returncode:
            pytest.skip(f"Docker has no {needed} here")
    from testcontainers.compose import DockerCompose

    # Its own project, since its volumes are deleted at the end.
    monkeypatch.setenv("COMPOSE_PROJECT_NAME", f"memspace-test-{uuid.uuid4().hex[:8]}")
    compose = DockerCompose(ROOT, "docker-compose.yml", build=True, wait=True)
    with ExitStack() as stack:
        stack.callback(compose.stop)
        compose.start()
        yield [Container(compose, name, stack) for name in NAMES]


def test_three_containers_pair_and_search(containers):
    pair_and_search(*containers)


def configured(*options):
    if shutil.which("docker-compose") is None:
        pytest.skip("docker-compose is not installed")
    command = [
        "docker-compose",
        "--file",
        "docker-compose.yml",
        *options,
        "config",
        "--format",
        "json",
    ]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def test_in_the_compose_file_only_the_hub_and_the_store_join_the_two_networks():
    services = configured("--profile", "reach")
    assert {name for name in services if len(services[name]["networks"]) == 2} == {"hub", "s3"}
    assert services["roamer"]["networks"].keys().isdisjoint(services["desk"]["networks"])
    assert not any("ports" in service for service in services.values())


def test_the_compose_file_describes_three_separate_unprivileged_nodes():
    services = configured()
    assert tuple(services) == NAMES
    for name, service in services.items():
        assert service["hostname"] == name and [v["source"] for v in service["volumes"]] == [name]
        assert service["user"] == "1000:1000" and "ports" not in service
        assert service["healthcheck"]["test"] == ["CMD", "memspace", "node", "status", "--check"]
        assert Path(service["build"]["context"], service["build"]["dockerfile"]).is_file()
