"""The `tatonne` program. Each module under `commands` is a command, and each package a group of them."""

import gc
import pkgutil
import sys
from _thread import interrupt_main
from importlib import import_module
from threading import Timer
from types import ModuleType
from typing import Any

import typer

from tatonne.cli import commands
from tatonne.core.errors import InputError, brief
from tatonne.core.files import one_command


def _group(package: ModuleType) -> typer.Typer:
    app = typer.Typer(
        help=package.__doc__,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        # Pretty tracebacks would print local variables, and so perhaps a password.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(lambda: None)
    for entry in pkgutil.iter_modules(package.__path__):
        module = import_module(f"{package.__name__}.{entry.name}")
        if entry.ispkg:
            app.add_typer(_group(module), name=entry.name)
        else:
            app.command(entry.name)(module.main)
    return app


def main() -> None:
    """Exit with 0; 1 when a check does not pass; 2 for bad input; 130 on Ctrl-C."""
    try:
        with one_command():
            _group(commands)(prog_name="tatonne")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        if error.filename is None:
            raise
        print(f"error: {brief(str(error.filename))}: {error.strerror}.", file=sys.stderr)
        sys.exit(2)


def _keep_interrupts(lost: Any) -> None:
    """Python drops a Ctrl-C that lands in a finaliser or in JAX's garbage-collection hook, so send it again."""
    if lost.exc_type is KeyboardInterrupt:
        Timer(0.05, interrupt_main).start()
    else:
        sys.__unraisablehook__(lost)


def program() -> None:
    """`main` as a whole process. Imports and tracing make many long-lived objects, which need no collecting."""
    gc.set_threshold(100_000)
    sys.unraisablehook = _keep_interrupts
    try:
        main()
    finally:
        gc.freeze()
