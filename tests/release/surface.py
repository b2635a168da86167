"""All that a program can depend on, as one line for each fact. A later version has to give every line again."""

import dataclasses
import enum
import inspect
from importlib.metadata import distribution

import typer
from temporalio import workflow

import duracrawl
from duracrawl.api.app import make_app
from duracrawl.cli.main import app
from worker import WORKFLOWS


def surface():
    return sorted({*_python(), *_commands("crawl", typer.main.get_command(app)), *_routes(), *_signals(), *_plugs()})


def _python():
    for name in duracrawl.__all__:
        thing = getattr(duracrawl, name)
        yield f"python {name}"
        if inspect.isfunction(thing):
            yield from _callable(name, thing)
        elif inspect.isclass(thing):
            yield from _class(name, thing)


def _class(name, kind):
    yield from (f"python {name} is a {base.__name__}" for base in kind.__mro__ if base.__name__ in duracrawl.__all__)
    if issubclass(kind, enum.Enum):
        yield from (f"python {name}.{member.name} = {member.value}" for member in kind)
    elif not issubclass(kind, Exception):
        if dataclasses.is_dataclass(kind):
            yield from (f"python {name}.{field.name}" for field in dataclasses.fields(kind))
        if name in ("Access", "Client", "CrawlSettings", "FetchedPage", "Queued", "Webhook"):  # Programs make these.
            yield from _callable(name, kind)
        for member, value in inspect.getmembers(kind):
            if not member.startswith("_"):
                yield f"python {name}.{member}"
                if inspect.isfunction(value):
                    yield from _callable(f"{name}.{member}", value)


def _callable(name, function):
    parameters = inspect.signature(function).parameters.values()
    required = [each.name for each in parameters if each.default is each.empty and "VAR" not in each.kind.name]
    yield f"python {name}({', '.join(required)}) {'is' if inspect.iscoroutinefunction(function) else 'is not'} awaited"
    for position, each in enumerate(parameters):
        place = position if each.kind == each.POSITIONAL_OR_KEYWORD else each.kind.name.lower()
        yield f"python {name} takes {each.name} at {place}" + f" = {each.default!r}" * (each.default is not each.empty)


def _commands(name, command):
    yield f"{name} needs {sum(each.required for each in command.params)} values"
    for each in command.params:
        manner = " switch" * getattr(each, "is_flag", False) + " repeatable" * each.multiple
        yield from (f"{name} {flag}{manner}" for flag in each.opts if flag.startswith("-"))
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {word}", inner)


def _routes():
    document = make_app(None, token=None, allow_private=False).openapi()
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            name, parameters = f"http {method.upper()} {path}", route.get("parameters", [])
            yield f"{name} needs {' '.join(each['name'] for each in parameters if each['required']) or 'nothing'}"
            yield from (f"{name} answers {status}" for status in route["responses"] if status < "300")
            yield from (f"{name} takes {each['name']} in {each['in']}" for each in parameters)
    for name in ("NewCrawl", "NewSchedule", "Retry"):
        schema = document["components"]["schemas"][name]
        yield f"http body {name} needs {' '.join(sorted(schema.get('required', []))) or 'nothing'}"
        yield from (f"http body {name} takes {field}" for field in schema["properties"])


def _signals():
    for definition in map(workflow._Definition.must_from_class, WORKFLOWS):
        yield f"workflow {definition.name}"
        yield from (f"workflow {definition.name} takes the signal {signal}" for signal in definition.signals)


def _plugs():
    installed = distribution("duracrawl")
    yield from (f"entry point {point.group} {point.name}" for point in installed.entry_points if point.load())
    yield from (f"extra {extra}" for extra in installed.metadata.get_all("Provides-Extra"))
