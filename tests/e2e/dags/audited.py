"""DAGs that Airflow can leave without their events."""

from airflow import __version__
from recorder import Asset, asset, recorder

dags = [recorder(name, [asset(name)]) for name in ("race", "slipped", "draining", "deleted", "masked", "killed")]
dags += [recorder(name, [asset("some")]) for name in ("some_had_it", "some_missed_it")]
dags += [recorder("catching_up", [asset("catching_up")], catchup=True)]
dags += [recorder("numbers", None)]
if __version__ >= "3.2":
    from airflow.sdk import PartitionedAssetTimetable

    dags += [recorder("partitioned", PartitionedAssetTimetable(assets=asset("partitioned")))]
    # A reference needs its asset to be declared somewhere.
    dags += [
        recorder("by_ref", [Asset.ref(name="test://by_ref")]),
        recorder("declares", None, outlets=[asset("by_ref")]),
    ]
globals().update({dag.dag_id: dag for dag in dags})
