"""Every name that a program may rely on, one a line."""

import ast
import inspect
import typing
from importlib import import_module

import anyio
import click
import msgspec

import memspace.client
from memspace.client.cli.main import cli
from memspace.client.mcp.server import build_server
from memspace.proto import memspace_pb2 as wire
from support.cli import run
from support.reference import walk

FACETS = ("notes", "lessons", "documents", "sets", "devices", "workspaces", "privacy")
SEAM = ("catalog.Entry", "source.Source", "source.SourceFile", "source.Sample")
SEAM += ("events.Session", "events.Turn", "events.ModelCall", "events.Rewound", "events.Skipped")
SEAM += ("kit.folders.files_under", "kit.json_lines.read_json_lines")
SEAM += ("kit.turn_builder.TurnBuilder",)
LISTINGS = (
    "note save key text",
    *("search deploy", "show 1", "sessions", "origins", "status", "sources", "usage", "sync"),
    *("secrets", "audit", "recall deploy", "note list --all", "note history --global editor"),
    *("decisions --all", "fix refused", "sets list", "share list", "node status", "resume 1"),
)


def surface(memory):
    return {*_commands(), *_json_keys(), *_tools(memory), *_wire(), *_python(memory)}


def _commands():
    for context in walk(cli):
        yield f"cli {context.command_path}"
        for option in (p for p in context.command.params if isinstance(p, click.Option)):
            names = (*option.opts, *option.secondary_opts)
            yield from (f"cli {context.command_path} {name}" for name in names)


def _json_keys():
    def keys(value, path):
        if isinstance(value, list):
            for item in value:
                yield from keys(item, f"{path}[]")
        elif isinstance(value, dict):
            for key, item in value.items():
                yield f"{path}.{key}"
                if key not in ("skipped", "kinds", "by", "left_out"):  # their keys are data
                    yield from keys(item, f"{path}.{key}")

    for listing in LISTINGS:
        yield from keys(run(*listing.split(), "--json").json(), f"json {listing} ")


def _tools(memory):
    for tool in anyio.run(build_server(memory).list_tools):
        yield f"mcp {tool.name} requires {sorted(tool.input_schema.get('required', ()))}"
        yield from (f"mcp {tool.name} {name}" for name in tool.input_schema["properties"])


def _wire():
    for method in wire.DESCRIPTOR.services_by_name["Node"].methods:
        yield f"wire {method.full_name}({method.input_type.name}) {method.output_type.name}"
    for message in wire.DESCRIPTOR.message_types_by_name.values():
        for field in message.fields:
            kind = field.message_type.name if field.message_type else field.type
            repeated = "*" * field.is_repeated
            yield f"wire {message.name}.{field.name} = {field.number} {kind}{repeated}"


def _python(memory):
    public = {name: getattr(memspace.client, name) for name in memspace.client.__all__}
    public |= {f"Memory.{name}": type(getattr(memory, name)) for name in FACETS}
    for path in SEAM:
        module, name = path.rsplit(".", 1)
        public[path] = getattr(import_module(f"memspace.node.sources.{module}"), name)
    seen = set()
    for name, value in public.items():
        yield from _members(name, value, seen)


def _members(name, value, seen):
    yield f"python {name}"
    if inspect.isfunction(value):
        parameters = inspect.signature(value).parameters
        yield from (
            f"python {name}({parameter})" for parameter in parameters if parameter != "self"
        )
        yield from _fields(_returned(value), seen)
    elif inspect.isclass(value):
        yield from _fields(value, seen)
        for member, inner in vars(value).items():
            if not member.startswith("_") or member == "__init__":
                yield from _members(f"{name}.{member}", inner, seen)


def _returned(function):
    """A type that is slow to import is named in quotes, and imported only for type checkers."""
    kind = function.__annotations__.get("return")
    if not isinstance(kind, str):
        return kind
    module = inspect.getmodule(function)
    names = dict(vars(module))
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            exec(ast.unparse(node.body), names)
    return eval(kind, names)


def _fields(kind, seen):
    """The results' attributes, which are their JSON keys too."""
    for argument in typing.get_args(kind):
        yield from _fields(argument, seen)
    if inspect.isclass(kind) and issubclass(kind, msgspec.Struct) and kind not in seen:
        seen.add(kind)
        for field in msgspec.structs.fields(kind):
            yield f"python {kind.__name__}.{field.name}"
            yield from _fields(field.type, seen)
