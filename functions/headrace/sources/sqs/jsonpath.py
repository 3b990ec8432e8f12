"""`message_filtering = "jsonpath"` and `"jsonpath-ext"`."""

import json

import jsonpath_ng
import jsonpath_ng.ext

from headrace.filters.base import RecordFilter
from headrace.model.errors import BadRecord, NotNow
from headrace.model.record import Record
from headrace.model.services import Services
from headrace.route import Route
from headrace.sources.sqs.config import SqsSource


class JsonPath(RecordFilter):
    """Keeps a message in which the path finds one of the values, or anything if no values are given."""

    def __init__(self, config: SqsSource, route: Route, services: Services) -> None:
        super().__init__(services.log)
        dialect = jsonpath_ng.ext if config.message_filtering == "jsonpath-ext" else jsonpath_ng
        try:
            self._path = dialect.parse(config.message_filtering_config)
        except Exception as error:  # its parsers' errors share no base class
            raise NotNow(
                f'message_filtering_config is not a JSONPath ({error}); for [?(...)], use "jsonpath-ext"'
            ) from None
        self._values = config.message_filtering_match_values

    def keep(self, record: Record) -> bool:
        try:
            # Airflow's parser, so that numbers compare as they do there. The body itself travels unchanged.
            body = json.loads((record.data or b"").decode("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise BadRecord(
                "message_filtering needs a JSON body; for a queue with other bodies too, use a Where filter", str(error)
            ) from None
        try:
            matches = self._path.find(body)
        except Exception as error:  # jsonpath-ng raises whatever indexing or comparing the body's values raises
            raise BadRecord(
                f"message_filtering_config does not fit this message's shape ({type(error).__name__})", str(error)
            ) from None
        return any(self._values is None or match.value in self._values for match in matches)
