"""Kafka with an `apply_function`."""

from headrace.filters.python.config import PythonFilter
from headrace.filters.python.runtime import Python
from headrace.model.services import Services
from headrace.route import Route
from headrace.sources.kafka.config import KafkaSource


class ApplyFunction(Python):
    """Airflow's rule: any truthy result is the payload, True included."""

    true_keeps = False

    def __init__(self, config: KafkaSource, route: Route, services: Services) -> None:
        call = PythonFilter(
            function=config.apply_function or "", args=config.apply_function_args, kwargs=config.apply_function_kwargs
        )
        super().__init__(call, route, services)
