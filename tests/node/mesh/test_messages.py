"""The converter and the outgoing walk, held to every message of the .proto."""

import msgspec
import pytest
from google.protobuf import any_pb2, struct_pb2, wrappers_pb2
from google.protobuf.message_factory import GetMessageClass

from memspace.node.mesh.server.methods import Service
from memspace.node.mesh.wire import protocol, requests
from memspace.node.mesh.wire.protocol import METHODS, Malformed, form_of, redacted_bytes
from memspace.origin import activity, answer, notes, origin, query, reach, recall, record
from memspace.origin.query import Query
from memspace.origin.reach import Fetch
from memspace.origin.ref import Ref
from memspace.privacy.redactor import Redactor
from memspace.proto import memspace_pb2 as wire
from support.fake_secrets import github_token

MESSAGES = wire.DESCRIPTOR.message_types_by_name
STRINGS = [f for m in MESSAGES.values() for f in m.fields if f.type == f.TYPE_STRING]
NEVER_SENT = {"as_of", "cause", "score", "weak", "stays_here", "former_projects"}
KEPT_HERE = {
    "Change": {"evidence"},
    "Command": {"device", "workspace", "masked"},
    "CommandsRequest": {"folder", "projects", "hurried"},
}


def domain_type(name):
    modules = (requests, activity, answer, notes, origin, query, reach, recall, record)
    name = {
        "FetchRequest": "Fetch",
        "Question": "Search",
        "RecallRequest": "Recall",
        "CommandsRequest": "ListCommands",
    }.get(name, name)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def holding(field, text):
    value = [text] if field.is_repeated else text
    return GetMessageClass(field.containing_type)(**{field.name: value})


@pytest.mark.parametrize("name", MESSAGES)
def test_messages_and_domain_types_are_in_step(name):
    fields = {f.name: f for f in msgspec.structs.fields(domain_type(name))}
    assert set(MESSAGES[name].fields_by_name) == set(fields) - NEVER_SENT - KEPT_HERE.get(
        name, set()
    )
    for field in MESSAGES[name].fields:
        if field.message_type is None:
            assert field.has_presence == (fields[field.name].default is None), field.name


def test_every_method_has_a_handler():
    handlers = Service(None, None, None).handlers
    assert handlers.keys() == METHODS.keys()
    for name, (request_type, _) in handlers.items():
        fields = set(request_type.__struct_fields__) - NEVER_SENT
        fields -= KEPT_HERE.get(METHODS[name].request.DESCRIPTOR.name, set())
        assert fields == set(METHODS[name].request.DESCRIPTOR.fields_by_name)


@pytest.mark.parametrize("field", STRINGS, ids=lambda field: field.full_name)
def test_no_string_field_lets_a_secret_out(field):
    message = holding(field, f"see {github_token()} there")
    if form_of(field) == wire.TEXT:
        sent = redacted_bytes(message, Redactor())
        assert b"see [REDACTED:" in sent and github_token()[4:12].encode() not in sent
    else:
        with pytest.raises(Malformed) as fault:
            redacted_bytes(message, Redactor())
        assert github_token() not in str(fault.value)
        with pytest.raises(Malformed):
            protocol.from_message(message, domain_type(field.containing_type.name))


def test_the_walk_reaches_nested_texts_and_hides_the_home_folder(home):
    parts = [{"text": "clean"}, {"text": github_token(), "path": f"{home}/a.py"}]
    page = wire.Page.FromString(
        redacted_bytes(wire.Page(records=[{}, {"parts": parts}]), Redactor())
    )
    clean, dirty = page.records[1].parts
    assert (clean.text, dirty.text[:10], dirty.path) == ("clean", "[REDACTED:", "~/a.py")


def test_a_message_that_it_has_never_seen_is_covered_too():
    assert b"[REDACTED:" in redacted_bytes(
        wrappers_pb2.StringValue(value=github_token()), Redactor()
    )
    for opaque in (any_pb2.Any(value=b"x"), struct_pb2.Struct(fields={"key": {}})):
        with pytest.raises(Malformed, match="cannot be redacted"):
            redacted_bytes(opaque, Redactor())
    unknown = wire.ListRequest.FromString(wire.Query(text=github_token()).SerializeToString())
    assert redacted_bytes(unknown, Redactor()) == b""


def test_awkward_values_cross():
    def crossed(value, message_type):
        return protocol.from_message(protocol.to_message(value, message_type), type(value))

    assert crossed(Query(text="cut \ud83d 数据库"), wire.Query).text == "cut ? 数据库"
    fetch = Fetch(ref=Ref.parse("claude/k3f9a2xq7m/4"), context=10**30, limit=0)
    assert crossed(fetch, wire.FetchRequest) == msgspec.structs.replace(fetch, context=2**63 - 1)
    for seconds in (-(2**62), 2**62):
        message = wire.Workspace(id="a1", name="a", last={"seconds": seconds, "nanos": -1})
        assert "last" in protocol.from_message(message, origin.Workspace).describe()


def test_a_flood_of_small_messages_is_turned_down(monkeypatch):
    monkeypatch.setattr(protocol, "MOST_MESSAGES", 10)
    with pytest.raises(Malformed, match="too many"):
        protocol.from_message(wire.Statistics(terms=[{}] * 10), reach.Statistics)
