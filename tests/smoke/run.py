"""One smoke run. See "Smoke test" in docs/deploy.md."""

from contextlib import ExitStack
from functools import partial

from tests.smoke import kafka_claims, mwaa_claims
from tests.smoke.claims import Claims
from tests.smoke.environment import Environment
from tests.smoke.msk import Cluster


def run(site):
    claims = Claims()
    with ExitStack() as cleanup:
        cleanup.callback(claims.show)
        environment = site.mwaa_environment and Environment(site)
        cluster = site.cluster_arn and Cluster(site)
        if environment:
            cleanup.callback(claims.step, "Clean up: the DAG and its file", environment.remove_dag)
        if cluster:
            cleanup.callback(claims.step, "Clean up: the topics and consumer groups", cluster.remove_topics)
        if _deploy_first_routes(site, claims, cleanup):
            if environment and claims.step("Set up: a DAG in MWAA", environment.add_dag):
                mwaa_claims.check(site, environment, claims)
            if cluster and claims.step("Set up: topics in MSK", cluster.add_topics):
                kafka_claims.check(site, cluster, claims)
    return claims


def _deploy_first_routes(site, claims, cleanup):
    project, account = site.project, site.account("sts").get_caller_identity()["Account"]
    retained = partial(project.delete_what_is_retained, account, site.account.region)
    cleanup.callback(claims.step, "Clean up: the table, bucket, stream and queues", retained)
    cleanup.callback(claims.step, "Clean up: the stacks", project.destroy)
    project.write_routes()
    if not claims.step("The stacks for Kinesis and SQS deploy", project.deploy):
        return False
    delivery = partial(project.check_delivery, site.patience_seconds)
    claims.step("24 records reach a FIFO queue once, the stream's in order", delivery)
    claims.check("The sweep may list its mappings", "nothing unfinished", partial(site.sweep, "smoke_stream"))
    return True
