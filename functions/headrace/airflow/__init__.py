"""Airflow's REST API: versions 1 and 2, through MWAA or a plain URL."""
