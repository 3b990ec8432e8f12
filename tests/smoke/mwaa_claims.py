"""What Headrace relies on in MWAA, and AWS does not document or has documented both ways."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.smoke.claims import NotTried

_AWKWARD = {"null": None, "list": [None], "odd": 2**53 + 1, "least": -(2**63), "most": 2**64 - 1, "text": "é😀"}
_EVENT_FOR_ANY_AIRFLOW = 900_000
_LARGEST_EVENT = 4_000_000
_BURST = 60


def check(site, environment, claims):
    _routes(site, environment, claims)
    for claim, expected, observe in (
        ("MWAA passes on nulls, 64-bit integers and Unicode", "the same values come back", _values),
        ("MWAA passes on Airflow's refusals", "409 for a repeated run id", _conflict),
        ("MWAA takes a path of 64 characters", "Airflow's 404", partial(_path, length=64, raw="RestApiClient")),
        ("MWAA refuses a path of 65", "ValidationException", partial(_path, length=65, raw="ValidationException")),
        ("MWAA passes on the largest event, of 4 MB", "200, or Airflow 2's own 413", _largest_request),
        ("A response above 6 MB is no refusal", "an unknown outcome", _oversized_response),
        ("A request of 12 MB is passed on, or called too large", "Airflow's 404 or 405, or 413", _oversized_request),
        ("MWAA's throttling is recognised", "200 and 429, and nothing else", partial(_throttling, site)),
    ):
        claims.check(claim, expected, partial(observe, environment))


def _routes(site, environment, claims):
    sink = {"mwaa_environment": environment.name, "airflow_role": "User"}
    asset = sink | {"type": "AirflowAsset", "asset": environment.asset}
    delivered = claims.check(
        "With the stack's grants and the role User, an event gets a run",
        "in one event with a run",
        partial(_delivery, site, "smoke_asset", asset, lambda: _with_a_run(environment.events())),
    )

    def from_outside():
        if not environment.private:
            raise NotTried("this environment's web server is public")
        return delivered, f"the route above, which has no VPC, {'delivered' if delivered else 'did not deliver'}"

    claims.check("invoke reaches a private web server from outside its VPC", "delivered", from_outside)
    claims.check("The role User is enough for the sweep", "nothing unfinished", partial(site.sweep, "smoke_asset"))
    tables = {}
    if environment.private:
        network = environment.settings["NetworkConfiguration"]
        tables["function"] = {"subnet_ids": network["SubnetIds"], "security_group_ids": network["SecurityGroupIds"]}
    run = sink | {"type": "AirflowDagRun", "dag_id": environment.dag_id, "auth": "web_login"}
    claims.check(
        "web_login starts a run, from inside the VPC if the web server is private",
        "in one run",
        partial(_delivery, site, "smoke_run", run, lambda: [run["conf"] for run in environment.runs()], **tables),
    )


def _with_a_run(events):
    return [event["extra"] for event in events if event["created_dagruns"]]


def _delivery(site, route, sink, contents, **tables):
    queue, record = f"{site.name}-{route}", f"record-for-{route}"
    site.write_route(route, {"type": "Sqs", "queue_name": queue, "create": True}, sink, **tables)
    site.deploy(route)
    site.account("sqs").send_message(QueueUrl=site.project.routes()[route].source_queue_url, MessageBody=record)
    count = site.wait(lambda: sum(record in json.dumps(content) for content in contents()))
    return count == 1, f"found in {count}"


def _values(environment):
    answer = environment.post_run("values", _AWKWARD)
    stored = next((run["conf"] for run in environment.runs() if run["dag_run_id"] == "values"), None)
    # As text, or 2**63 as a float would pass for the integer.
    same = json.dumps(stored, sort_keys=True) == json.dumps(_AWKWARD, sort_keys=True)
    return same, f"{answer}; {json.dumps(stored)}"


def _conflict(environment):
    first, second = (environment.post_run("twice", {}) for _ in range(2))
    return (first.meaning, second.meaning) == (200, 409), second


def _path(environment, length, raw):
    answer = environment.call("GET", f"/dags/{environment.dag_id}-".ljust(length, "x"))
    return raw in answer.raw, answer


def _largest_request(environment):
    answer = environment.post_run("largest", {"text": "x" * _LARGEST_EVENT})
    return answer.meaning == 200 or (environment.major, answer.meaning) == (2, 413), answer


def _oversized_response(environment):
    """A POST's answer echoes its event, so this can follow a request that Airflow has stored."""
    for number in range(8):
        stored = environment.post_run(f"large-{number}", {"text": "x" * _EVENT_FOR_ANY_AIRFLOW})
        assert stored.meaning == 200, stored
        if (answer := environment.call("GET", f"/dags/{environment.dag_id}/dagRuns")).meaning != 200:
            break
    return answer.meaning == "OutcomeUnknown" or answer.meaning in range(500, 600), answer


def _oversized_request(environment):
    """An event grows up to threefold if its text needs escapes. This path takes no POST, so nothing is stored."""
    answer = environment.call("POST", "/version", {"text": "x" * 3 * _LARGEST_EVENT})
    return answer.meaning in (404, 405, 413), answer


def _throttling(site, environment):
    if not site.may_throttle:
        raise NotTried("it takes the environment's quota for some seconds; set HEADRACE_SMOKE_THROTTLE=1")
    with ThreadPoolExecutor(_BURST // 2) as pool:
        answers = list(pool.map(lambda _: environment.call_at_once("GET", "/version"), range(_BURST)))
    seen = "; ".join(f"{count} of {text}" for text, count in Counter(map(str, answers)).items())
    return {answer.meaning for answer in answers} == {200, 429}, seen
