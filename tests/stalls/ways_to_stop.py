"""Each way in which a route can stop, by its name in the runbook's table. A record is written just afterwards."""

import json

from headrace.model.errors import NotNow
from tests.fakes.airflow_fronts import mwaa_error
from tests.fakes.errors import aws_error, refused, timed_out
from tests.fakes.world import BUCKET

POST_EVENT = "POST /assets/events"
LIST_EVENTS = "GET /assets/events"
LIST_MAPPINGS = "lambda.list_event_source_mappings"
WAYS = {}


def way(name):
    return lambda stop: WAYS.setdefault(name, stop)


def fail_service(route, service, error):
    through = route.world.through

    def failing(call, perform):
        if call.service == service:
            raise error
        return through(call, perform)

    route.world.through = failing
    route.redeploy()


@way("The DAG is paused")
def paused(route):
    route.world.airflow.dags["consumer"]["is_paused"] = True


@way("The asset is inactive")
def inactive(route):
    route.world.airflow.assets.clear()


@way("Airflow is down")
def airflow_down(route):
    fail_service(route, "mwaa", refused())


@way("Airflow refuses events")
def refusing(route):
    route.world.fail(POST_EVENT, mwaa_error(403), times=-1)


@way("Airflow throttles every event")
def throttling(route):
    route.world.fail(POST_EVENT, aws_error("ThrottlingException", 429), times=-1)


@way("A sink's queue or bucket refuses")
def sink_refuses(route):
    route.world.fail("sqs.send_message_batch", aws_error("AccessDenied", 403), times=-1)
    route.redeploy('[[sink]]\ntype = "AwsSqs"\nname = "queue"\nqueue_name = "out"')


@way("A lane stays open, as its read-back fails")
def held(route):
    route.world.fail(POST_EVENT, timed_out(), stored=True)
    route.world.fail(LIST_EVENTS, mwaa_error(500), times=-1)


@way("The table is denied")
def table_denied(route):
    fail_service(route, "dynamodb", aws_error("AccessDeniedException"))


@way("The bucket is denied, and a dead letter is due")
def bucket_denied(route):
    route.world.fail("s3.put_object", aws_error("AccessDenied", 403), times=-1)
    route.redeploy(source={"decode": ["gzip"]})


@way("A decoder cannot fetch what it needs")
def blocked_decoder(route):
    route.record = "\0\0\0\0\1\2"
    fail_service(route, "http", NotNow("the registry is out of reach"))
    route.redeploy(source={"decode": [{"type": "avro", "framing": "confluent", "registry_url": "https://r.invalid"}]})


@way("A filter cannot run")
def blocked_filter(route):
    route.redeploy('[[filters]]\ntype = "Python"\nfunction = "absent.step"')


@way("A lane is stopped, as its stream or topic was created anew")
def stopped(route):
    route.poller.next_number = 0


@way("The queue's receives run out")
def receives_run_out(route):
    route.poller.most_receives = 2
    refusing(route)


@way("The function cannot start")
def cannot_start(route):
    route.dies = lambda event: 0


@way("A batch always times out")
def times_out(route):
    route.dies = lambda event: None if "headrace" in event else route.route.function.timeout_seconds


@way("A batch always runs out of memory")
def out_of_memory(route):
    route.dies = lambda event: None if "headrace" in event else 2


@way("The function is throttled")
def throttled(route):
    route.is_throttled = True


@way("The function cannot log, so its metrics are lost")
def cannot_log(route):
    route.can_log = False
    paused(route)


@way("The mapping is disabled")
def disabled(route):
    route.poller.mapping["State"] = "Disabled"


@way("The mapping is deleted")
def deleted(route):
    route.world.lambda_api.mappings.clear()


@way("The mapping cannot read the source")
def unconnected(route):
    route.poller.connected = False
    route.poller.mapping["LastProcessingResult"] = "PROBLEM: Connection error."


@way("The mapping is disabled, in a VPC with no way to Lambda's API")
def disabled_unseen(route):
    route.world.fail(LIST_MAPPINGS, refused(), times=-1)
    disabled(route)


@way("The mapping was set to ignore failed records")
def ignores_failures(route):
    route.poller.mapping["FunctionResponseTypes"] = []


@way("The schedule is disabled")
def unscheduled(route):
    route.is_scheduled = False


@way("The sweep always times out")
def sweep_times_out(route):
    route.dies = lambda event: route.route.function.timeout_seconds if "headrace" in event else None


@way("The sweep cannot list Airflow's events")
def sweep_cannot_list(route):
    route.world.fail(LIST_EVENTS, mwaa_error(500), times=-1)


@way("The sweep may not list the mappings")
def sweep_denied(route):
    route.world.fail(LIST_MAPPINGS, aws_error("AccessDeniedException", 403), times=-1)


@way("Events get no run")
def no_runs(route):
    route.each_step = lambda: route.world.airflow.scheduler.queue.clear()


@way("Lambda gives up on a record")
def given_up(route):
    arn = f"arn:aws:lambda:us-east-1:111122223333:function:{route.name}"
    stored = {"requestContext": {"functionArn": arn, "condition": "MaximumPayloadSizeExceeded"}}
    route.world.s3.objects[BUCKET, "aws/lambda/mapping-0/shard/object"] = json.dumps(stored).encode()


@way("Lambda gives up on a record, and cannot store it")
def not_stored(route):
    route.lambda_metric("DestinationDeliveryFailures", 1, route.now)
