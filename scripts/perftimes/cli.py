# SPDX-License-Identifier: GPL-2.0
"""What every command shares: messages, the ONLY variable and the way it ends."""

import os
import signal
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NoReturn, TypeVar

CHECKOUT = Path(__file__).resolve().parents[2]

Part = TypeVar("Part")


class Failure(Exception):
    """An error whose message tells the user all there is to know."""


class Reported(Failure):
    """An error that a child process has already explained."""


def say(message: str) -> None:
    sys.stderr.write(message + "\n")
    sys.stderr.flush()


def selected(parts: Mapping[str, Part]) -> list[Part]:
    """Return the parts that ONLY names, or all of them."""
    names = os.environ.get("ONLY", "").replace(",", " ").split() or list(parts)
    for name in names:
        if name not in parts:
            raise Failure(f"ONLY: unknown part '{name}'; choose from {', '.join(parts)}")
    return [parts[name] for name in names]


def run(main: Callable[[], int], failure_status: int = 1) -> NoReturn:
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    try:
        sys.exit(main())
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)
    except Reported:
        sys.exit(failure_status)
    except (Failure, OSError) as error:
        say(f"error: {error}")
        sys.exit(failure_status)
    except KeyboardInterrupt:
        say("interrupted; run the same command again to carry on")
        sys.exit(128 + signal.SIGINT)
