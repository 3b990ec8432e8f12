"""What the harnesses of both Airflow sinks share."""

from tests.conformance.harness import SinkHarness
from tests.conformance.running import as_value
from tests.fakes.airflow_fronts import http_response, mwaa_error
from tests.fakes.world import BUCKET
from tests.function.routes import ASSET_NAME, URL, values_in


def airflow_harness(table, write, contents, major=3):
    """`contents` gives the `extra` of each event, or the `conf` of each run."""
    over_http = URL in table

    def set_up(world):
        world.airflow.major, world.airflow.minor = (3, 3) if major == 3 else (2, 11)
        world.airflow.add_asset(ASSET_NAME)

    def values(world, content):
        if large := content["headrace"].get("large"):
            return [as_value(world.s3.objects[BUCKET, large.removeprefix(f"s3://{BUCKET}/")])]
        return values_in(content)

    def reject(world, is_bad):
        too_large = http_response(413) if over_http else mwaa_error(413)
        world.fail(write, too_large, times=-1, when=lambda call: is_bad(str(call.request)))

    def arrived(world):
        return [value for content in contents(world.airflow) for value in values(world, content)]

    return SinkHarness(
        table=table, write=write, arrived=arrived, ordered=True, reject=reject, over_http=over_http, set_up=set_up
    )
