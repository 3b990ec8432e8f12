"""What stands between the function and Airflow: a reverse proxy, and FAB's roles."""

import pytest

from headrace.model import counters
from headrace_cli.local.errors import StandInError
from tests.e2e.rig import assert_once

pytestmark = pytest.mark.slow


@pytest.mark.only_on("3.3.2")
def test_a_maintenance_page_that_answers_200_acknowledges_nothing(rig):
    rig.airflow.wait_for_dags(["maintenance_events", "maintenance_runs"])
    routes = [
        rig.route("maintenance_events", "kinesis", "url"),
        rig.route("maintenance_runs", "kinesis", "url", dag_id="maintenance_runs"),
    ]
    for route in routes:
        route.deliver(1)

    def wait_for_more(metric, of):
        before = {route: route.metric(metric) for route in of}
        rig.wait(lambda: all(r.metric(metric) > before[r] or r.acknowledged > 1 for r in of), f"more {metric}")
        assert [route.acknowledged for route in routes] == [1, 1]

    # POSTs first, or the look-up of the asset would meet the page and no event would be posted.
    with rig.proxy.maintenance("POST"):
        for route in routes:
            route.send(6)
        wait_for_more(counters.UNKNOWN_OUTCOMES, routes)
        with rig.proxy.maintenance("GET"):
            # The asset's route may meet the page in its look-up, and so never come as far as a read-back.
            wait_for_more(counters.READ_BACKS, routes[1:])
            wait_for_more(counters.FAILED, routes)
    for route in routes:
        route.wait_until_drained()
        route.two_sweeps()
        assert_once(rig.seen(route.name), route.sent)
        assert route.metric(counters.DEAD_LETTERS) == 0


@pytest.mark.only_on("3.3.2-fab")
def test_under_fab_the_routes_have_less_than_the_role_op(rig):
    with pytest.raises(StandInError, match="403"):
        rig.api.call("GET", "/connections")
