"""The Airflow DAGs of the tests of the reverse proxy."""

from recorder import asset, recorder

on_events = recorder("maintenance_events", [asset("maintenance_events")])
on_demand = recorder("maintenance_runs", None)
