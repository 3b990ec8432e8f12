"""A package, so that its Airflow stops before other tests start."""
