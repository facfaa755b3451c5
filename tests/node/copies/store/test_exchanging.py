"""Devices that are never up together."""

import shutil

import pytest

from memspace.node.copies.store.backends import StoreDown, aws_variables, open_store, store_url
from memspace.origin.errors import BadInput
from support.cli import run
from support.copies import _readings, files_holding
from support.fake_secrets import github_token
from support.store import counting_requests, folder_for, forget, held, write


def cli(machine, *arguments):
    with machine.here():
        return run(*arguments)


def test_history_erasures_and_a_removal_cross_a_folder(desk, laptop, root):
    write(desk, f"axolotl deploy with {github_token()}")
    write(laptop, "numbat notes")
    assert "nothing from desk yet" in cli(laptop, "pull").err
    assert "3 records pushed" in cli(desk, "push").out
    assert "3 records received through the store" in cli(laptop, "pull").out
    laptop.memory.push()
    desk.memory.pull()
    assert held(desk, laptop) == ["numbat notes"] and len(held(laptop, desk)) == 3
    assert not files_holding(laptop, github_token())
    assert "into the store" in cli(desk, "audit").out
    for path in filter(lambda path: path.is_file(), root.rglob("*")):
        data = b"".join([str(path.relative_to(root)).encode(), *_readings(path.read_bytes())])
        for word in ("quokka", "axolotl", "orders", "desk", "laptop", github_token()):
            assert word.encode() not in data

    first = {path.name for path in folder_for(root, laptop, desk).iterdir()}
    forget(desk, "wombat")
    write(desk, "dingo next")
    desk.memory.push()
    assert first & {path.name for path in folder_for(root, laptop, desk).iterdir()} == {"head"}
    (pulled,) = laptop.memory.pull().devices
    assert (pulled.received, pulled.dropped) == (1, 1) and not files_holding(laptop, "wombat")

    with counting_requests() as made:
        desk.memory.push()
        laptop.memory.pull()
    assert made == {"get": 5, "list": 1}

    assert cli(desk, "device", "remove", "laptop", "--yes").status == 0
    assert "it has removed this device" in cli(laptop, "pull").err
    assert cli(laptop, "push").status == 1 and not files_holding(laptop, "quokka")
    assert sorted(p.name for p in root.rglob("*") if p.is_file()) == ["head", "memspace.txt"]


WITHDRAWALS = [
    "forget payroll --yes",
    "share remove payroll --with laptop",
    "origin private payroll",
]


@pytest.mark.parametrize("command", WITHDRAWALS)
def test_what_is_taken_back_leaves_the_store_with_no_node_and_no_push(desk, laptop, command):
    desk.memory.push()
    result = cli(desk, *command.split())
    assert result.status == 0 and "store" not in result.err
    laptop.memory.pull()
    assert held(laptop, desk) == ["quokka build"] and not files_holding(laptop, "wombat")


def test_taking_back_starts_no_share_and_tells_of_a_store_that_is_down(desk, laptop, root):
    assert "store" not in cli(desk, "share", "remove", "payroll", "--with", "laptop").err
    assert not folder_for(root, laptop, desk).exists()
    desk.memory.push()
    root.rename(away := root.with_name("unmounted"))
    for command in [*WITHDRAWALS[::-1], "device remove laptop --yes"]:
        result = cli(desk, *command.split())
        assert result.status == 0 and "The store has yet to get" in result.err
    away.rename(root)
    for command in ("store show", "doctor"):
        assert "has yet to get" in " ".join(cli(desk, *command.split())[1:])
    desk.memory.push()
    assert not desk.devices.store.check().problems()


def test_a_dead_device_that_is_kept_is_read_to_its_end(desk, laptop, root):
    desk.memory.push()
    assert "copied on the store" in cli(laptop, "device", "remove", "desk").err
    root.rename(away := root.with_name("unmounted"))
    assert cli(laptop, "device", "remove", "desk", "--keep").status == 0
    for command, status in (("push", 1), ("pull", 0), ("device list", 0), ("doctor", 1)):
        result = cli(laptop, *command.split())
        assert result.status == status and "is not there" in " ".join(result[1:])
    assert not root.exists()
    away.rename(root)
    laptop.memory.push()
    laptop.memory.pull()
    assert len(held(laptop, desk)) == 2 and not folder_for(root, laptop, desk).exists()
    shutil.rmtree(folder_for(root, desk, laptop))
    write(desk, "by a thief")
    desk.memory.push()
    laptop.memory.pull()
    assert len(held(laptop, desk)) == 2


@pytest.mark.parametrize(
    "url",
    [
        "",
        "s3:/bucket",
        "https://a/b",
        "s3://",
        "s3://key:secret@bucket",
        "s3://bucket/../a",
        "file://a/b",
    ],
)
def test_what_is_no_store_is_refused(url):
    with pytest.raises(BadInput) as error:
        store_url(url)
    assert "secret" not in str(error.value)


def test_a_folder_has_one_spelling(tmp_path):
    folder = tmp_path / "a b%20#"
    assert store_url(str(folder)) == store_url(folder.as_uri() + "/") == folder.as_uri()


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("AWS_ENDPOINT_URL", "127.0.0.1:1", "AWS_ENDPOINT_URL cannot"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:1/a b", "AWS_ENDPOINT_URL cannot"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:99999", "AWS_ENDPOINT_URL"),
        ("AWS_REGION", "a\nb", "AWS_REGION cannot"),
        ("AWS_ACCESS_KEY_ID", "a\nb", "AWS_ACCESS_KEY_ID cannot"),
        ("AWS_SESSION_TOKEN", "a\nb", "AWS_SESSION_TOKEN cannot"),
        ("AWS_SECRET_ACCESS_KEY", "", "Set both"),
    ],
)
def test_a_variable_that_fits_no_request_is_named(name, value, said):
    given = {"AWS_ACCESS_KEY_ID": "a\n", "AWS_SECRET_ACCESS_KEY": "b"}
    given |= {"AWS_ENDPOINT_URL": "http://127.0.0.1:1", name: value}
    with pytest.raises(StoreDown, match=said):
        open_store("s3://bucket", aws_variables(given)).get("v1/a")


def test_a_bucket_without_keys_is_not_dialled():
    with pytest.raises(StoreDown, match="no keys"):
        open_store("s3://bucket", {"AWS_ENDPOINT_URL": "http://127.0.0.1:1"})
