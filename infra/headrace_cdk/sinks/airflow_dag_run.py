from headrace_cdk.sinks.airflow_base import AirflowInfra


class AirflowDagRun(AirflowInfra):
    """It needs nothing on AWS but its login."""
