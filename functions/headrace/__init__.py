"""Kinesis, SQS and Kafka into Airflow or a queue. Nothing is imported here, so that `headrace.task` stays light."""
