"""An Airflow DAG for each scenario, so that none sees another's events."""

from recorder import asset, recorder

ON_THEIR_OWN_ASSET = """
    warm_up burst shards paused listing kafka_batch kafka_single web_login
    kinesis_mwaa kinesis_url sqs_mwaa sqs_url reserved_keys
    kill_kinesis kill_sqs kill_kafka restart_url restart_mwaa
"""
dags = [recorder(name, [asset(name)]) for name in ON_THEIR_OWN_ASSET.split()]
dags += [recorder(name, [asset("shared")]) for name in ("first_consumer", "second_consumer")]
dags += [recorder("both", asset("left") & asset("right"))]
dags += [recorder(name, None) for name in ("run_per_batch", "run_per_record")]
globals().update({dag.dag_id: dag for dag in dags})
