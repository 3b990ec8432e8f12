"""The edge between a command and the stand-in. It imports none of the stand-in's packages."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from headrace.route import RouteError
from headrace_cli.local.errors import StandInError
from headrace_cli.terminal import MISUSE, fail

_PACKAGES = ("awslambdaric", "confluent_kafka", "ministack", "psutil", "trustme", "uv")


@contextmanager
def stand_in_command() -> Iterator[None]:
    """Turns the stand-in's errors into messages, and SIGTERM or a closed terminal into an orderly stop."""
    if sys.platform == "win32":
        fail("The local stand-in needs Linux or macOS, as Airflow does. On Windows, run it in WSL.")
    if missing := [name for name in _PACKAGES if find_spec(name) is None]:
        fail(f"The local stand-in needs {', '.join(missing)}: install Headrace with its `all` or `local` extra.")
    signals = (signal.SIGTERM, signal.SIGHUP)
    before = {number: signal.signal(number, lambda caught, _: sys.exit(128 + caught)) for number in signals}
    try:
        yield
    except RouteError as error:
        fail(error, MISUSE)
    except StandInError as error:
        fail(error)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
