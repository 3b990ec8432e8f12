"""What an upgrade must not replace or remove: logical ids, physical names, outputs and exports."""

from pathlib import Path

from tests.release.pins import HERE
from tests.release.surface.python_names import attributes

# A change to any of these replaces the resource, or is refused. So does setting one that was unset.
FIXED = {
    "AWS::CloudWatch::Alarm": ["AlarmName"],
    "AWS::CloudWatch::Dashboard": ["DashboardName"],
    "AWS::DynamoDB::Table": ["TableName", "KeySchema", "ImportSourceSpecification", "LocalSecondaryIndexes"],
    "AWS::Events::Rule": ["Name", "EventBusName"],
    "AWS::IAM::Role": ["RoleName", "Path"],
    "AWS::Kinesis::Stream": ["Name"],
    "AWS::Lambda::EventSourceMapping": [
        "EventSourceArn",
        "SelfManagedEventSource",
        "StartingPosition",
        "StartingPositionTimestamp",
        "Topics",
        "AmazonManagedKafkaEventSourceConfig.ConsumerGroupId",
        "SelfManagedKafkaEventSourceConfig.ConsumerGroupId",
    ],
    "AWS::Lambda::Function": ["FunctionName", "PackageType", "TenancyConfig"],
    "AWS::Logs::LogGroup": ["LogGroupName"],
    "AWS::S3::Bucket": ["BucketName"],
    "AWS::S3::BucketPolicy": ["Bucket"],
    "AWS::SNS::Subscription": ["TopicArn", "Protocol", "Endpoint"],
    "AWS::SNS::Topic": ["TopicName", "FifoTopic"],
    "AWS::SNS::TopicPolicy": [],
    "AWS::SQS::Queue": ["QueueName", "FifoQueue"],
    "AWS::SQS::QueuePolicy": [],
}
# What a route gets where its file is silent.
DEFAULTS = {
    "AWS::Lambda::EventSourceMapping": ["BatchSize", "MaximumBatchingWindowInSeconds", "ScalingConfig"],
    "AWS::Lambda::Function": ["MemorySize", "Timeout"],
}


def facts():
    yield from _stock_app()
    yield from _own_app()


def _app(name, **settings):
    from aws_cdk import App

    # The context of a project that the release started, whose cdk.json an upgrade does not touch.
    context = {"@aws-cdk/core:defaultCrossStackReferences": "strong", "aws:cdk:bundling-stacks": []}
    context |= {f"headrace:{key}": value for key, value in settings.items()}
    return App(outdir=str(Path(name).absolute()), context=context)


def _stock_app():
    from headrace_cdk import synth

    app = _app("stock", routes=str(HERE / "routes"), alarm_emails=["oncall@example.com"])
    synth(app)
    return _of_app(app)


def _own_app():
    import aws_cdk as cdk

    from headrace_cdk import HeadraceRoute, HeadraceState

    app, file = _app("own"), Path("given.toml").absolute()
    file.write_text('[source]\ntype = "Kinesis"\n[sink]\ntype = "AwsSqs"\ngroup_by = "key"')
    data = cdk.Stack(app, "Data")
    stream, queue = cdk.aws_kinesis.Stream(data, "Stream"), cdk.aws_sqs.Queue(data, "Queue", fifo=True)
    route = HeadraceRoute(data, "Orders", file=file, source=stream, sinks={"main": queue})
    yield from attributes("HeadraceRoute", route)
    yield from attributes("HeadraceState", route.state)

    staging = cdk.Stack(app, "Staging", env=cdk.Environment(account="111122223333", region="us-east-1"))
    state = HeadraceState(staging, "Shared", deployment="staging", encryption_key=cdk.aws_kms.Key(staging, "Key"))
    route = HeadraceRoute(staging, "Orders", file=HERE / "routes/kinesis_created.toml", state=state)
    for name in ("alarms", "sink_queues", "sink_buckets", "dead_letter_queues"):
        yield f"HeadraceRoute.{name} accepts", sorted(getattr(route, name))
    yield from _of_app(app)


def _of_app(app):
    for stack in app.synth().stacks:
        yield from of_template(stack.stack_name, stack.template)


def of_template(stack, template):
    for id, resource in template["Resources"].items():
        if (kind := resource["Type"]) not in FIXED:
            continue
        properties = resource.get("Properties", {})
        yield f"{stack} {id}", {"Type": kind} | {path: _at(properties, path) for path in FIXED[kind]}
        for path in DEFAULTS.get(kind, []):
            yield f"{stack} {id} {path}", _at(properties, path)
        for policy in ("DeletionPolicy", "UpdateReplacePolicy"):
            if resource.get(policy, "Delete") != "Delete":
                yield f"{stack} {id} {policy}", resource[policy]
    for id, output in template.get("Outputs", {}).items():
        yield f"{stack} output {id}", output["Value"]
        if "Export" in output:
            yield f"{stack} output {id} export", output["Export"]["Name"]


def _at(properties, path):
    for key in path.split("."):
        properties = (properties or {}).get(key)
    return properties
