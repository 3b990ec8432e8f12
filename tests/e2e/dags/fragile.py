"""An Airflow DAG whose file a test breaks and mends."""

from recorder import asset, recorder

dag = recorder("fragile", [asset("fragile")])
