"""Kinesis, SQS and Kafka into Airflow or a queue. No module is imported here, so that `headrace.task` stays light."""

from pkgutil import extend_path

__path__ = extend_path(__path__, __name__)
