"""The emulator, without a delay of its FIFO queues that SQS does not have."""

from pathlib import Path
from unittest import mock

from headrace_cli.local import emulator
from headrace_cli.local.processes import Process

# For every message, ministack walks all the ids that its queue has seen, to forget those older than five minutes.
_KEEP_ALL_IDS = "from ministack.services import sqs; sqs._prune_dedup = lambda queue: None"


class SteadyEmulator(emulator.Emulator):
    """Its queues never forget a deduplication id, which makes no difference to one that is used for a minute."""

    def start(self) -> None:
        with mock.patch.object(emulator, "Process", _keeping_all_ids):
            super().start()


def _keeping_all_ids(name: str, command: list[str], environment: dict[str, str], log: Path) -> Process:
    *python, program = command
    return Process(name, [*python, f"{_KEEP_ALL_IDS}; {program}"], environment, log)
