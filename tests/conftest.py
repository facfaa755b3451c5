import os
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

KEPT_VARIABLES = ("PATH", "CI", "TMPDIR", "SYSTEMROOT", "PYTEST_")
DOWNLOAD_VARIABLES = {
    name: value
    for name, value in os.environ.items()
    if name.startswith(("HF_HUB_", "HF_ENDPOINT", "SSL_CERT_"))
    or name.upper().endswith(("_PROXY", "_CA_BUNDLE"))
}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty HOME and a bare environment, so that no override can point at real history."""
    for name in list(os.environ):
        if not name.startswith(KEPT_VARIABLES):
            monkeypatch.delenv(name)
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    monkeypatch.setenv("MEMSPACE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("LANG", "C.UTF-8")
    return folder


@pytest.fixture
def memory(home):
    """The Python API on this test's MEMSPACE_HOME."""
    from memspace.client import Memory

    with Memory() as opened:
        yield opened


@pytest.fixture
def endpoint():
    from support.embedding import MockEndpoint

    with closing(MockEndpoint()) as server:
        yield server


@pytest.fixture(scope="session")
def model_cache(tmp_path_factory):
    """A Hugging Face cache that holds the default model. It is kept from run to run."""
    cache = Path(tempfile.gettempdir(), "memspace-test-models")
    empty = str(tmp_path_factory.mktemp("download"))
    own = {"HOME": empty, "USERPROFILE": empty, "HF_HUB_CACHE": str(cache)}
    kept = {name: value for name, value in os.environ.items() if name.startswith(KEPT_VARIABLES)}
    script = (
        "import pathlib, memspace.node.semantic.embedders as m;"
        "m.fetch(m.DEFAULT_MODEL, pathlib.Path.home())"
    )
    try:
        subprocess.run(
            [sys.executable, "-c", script],
            env=kept | DOWNLOAD_VARIABLES | own,
            capture_output=True,
            text=True,
            timeout=120,
            check=True,
        )
    except subprocess.TimeoutExpired:
        pytest.skip("the embedding model took too long to download")
    except subprocess.CalledProcessError as error:
        reason = error.stderr.splitlines()[-1]
        assert "CannotEmbed" in reason, error.stderr
        pytest.skip(f"the embedding model cannot be had: {reason}")
    return cache


@pytest.fixture
def real_model(model_cache, home, monkeypatch):
    """Lets `memspace` find the default model. Only a new process reads these variables."""
    monkeypatch.setenv("HF_HUB_CACHE", str(model_cache))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return next(model_cache.glob("models--*MiniLM-L6*/snapshots/*/tokenizer.json")).parent


@pytest.fixture
def network(tmp_path):
    from support.nodes import Network

    with Network(tmp_path) as opened:
        yield opened


@pytest.fixture
def desk(network):
    """Serves two workspaces in this process."""
    desk = network.machine("desk")
    desk.transcript("orders").prompt("the quokka build fails").reply("Fixed.").save()
    desk.transcript("payroll").prompt("quokka salaries").reply("Done.").save()
    return desk.serve()


@pytest.fixture
def laptop(network, desk):
    """Paired with desk, and granted nothing."""
    from support.nodes import pair

    laptop = network.machine("laptop")
    pair(desk, laptop)
    return laptop
