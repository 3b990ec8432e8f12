"""A user's function on each record."""

import traceback
from collections.abc import Callable
from typing import Any

from headrace.filters.base import RecordFilter, replace_data
from headrace.filters.python.config import PythonFilter
from headrace.filters.python.message import Message, message_of
from headrace.filters.python.user_function import import_problem, load_function, place_of
from headrace.model.errors import BadRecord, NotNow
from headrace.model.record import Record
from headrace.model.services import Services
from headrace.route import Route

_MAX_DETAIL_CHARACTERS = 4000


class Python(RecordFilter):
    may_be_slow = True
    true_keeps = True

    def __init__(self, config: PythonFilter, route: Route, services: Services) -> None:
        super().__init__(services.log)
        self._config = config
        self._folder = route.folder
        self._function: Callable[[Message], Any] | None = None

    def keep(self, record: Record) -> bool:
        config = self._config
        if self._function is None:
            self._function = load_function(config.function, self._folder, config.args, config.kwargs)
        message = message_of(record)
        try:
            result = self._function(message)
            if not result:
                return False
        except (ImportError, SystemExit) as error:
            problem = import_problem(error, config.function.rpartition(".")[0])
            raise NotNow(f"{config.function} cannot run: {problem}") from None
        except Exception as error:
            detail = "".join(traceback.format_exception(error))[-_MAX_DETAIL_CHARACTERS:]
            reason = f"{config.function} raised {type(error).__name__} {place_of(error)}"
            raise BadRecord(reason, detail.encode(errors="backslashreplace").decode()) from None
        if not (result is True and self.true_keeps):
            replace_data(record, result, config.function)
        return True
