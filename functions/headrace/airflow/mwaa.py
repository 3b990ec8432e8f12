"""MWAA's InvokeRestApi."""

from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError, ConnectTimeoutError, EndpointConnectionError, NoCredentialsError

from headrace.airflow.answers import major_version_in
from headrace.airflow.reasons import without_payload
from headrace.airflow.transport import Method, Query, Reply
from headrace.model.deadline import Deadline
from headrace.model.errors import NotNow, OutcomeUnknown, aws_code, describe
from headrace.model.services import Services

if TYPE_CHECKING:
    from types_boto3_mwaa.type_defs import InvokeRestApiRequestTypeDef

_FIXES = {
    "AccessDeniedException": (
        "the function's role needs airflow:InvokeRestApi and airflow:CreateWebLoginToken on the airflow_role"
    ),
    "ResourceNotFoundException": "check mwaa_environment and the Region",
}


class MwaaTransport:
    longest_path = 64

    def __init__(self, environment: str, services: Services) -> None:
        self._environment = environment
        self._services = services
        self._major: int | None = None

    def major_version(self, deadline: Deadline) -> int | None:
        if self._major is None:
            reply = self.request("GET", "/version", {}, None, deadline)
            if reply.status == 429:
                return None
            if reply.status != 200 or (major := major_version_in(reply.body)) is None:
                raise NotNow(f"MWAA answered {reply.status} without Airflow's version; check the environment's status")
            self._major = major
        return self._major

    def forget(self) -> None:
        self._major = None

    def request(self, method: Method, path: str, query: Query, body: Any, deadline: Deadline) -> Reply:
        arguments: InvokeRestApiRequestTypeDef = {"Name": self._environment, "Method": method, "Path": path}
        if query:
            arguments["QueryParameters"] = dict(query)
        if body is not None:
            arguments["Body"] = body
        mwaa = self._services.aws("mwaa", retry=False)
        deadline.check()
        try:
            reply = mwaa.invoke_rest_api(**arguments)
        except ClientError as error:
            return self._refusal(error, body)
        except (EndpointConnectionError, ConnectTimeoutError, NoCredentialsError) as error:
            raise NotNow(f"MWAA is out of reach ({describe(error)}); in a VPC it needs its endpoints") from error
        except Exception as error:
            raise OutcomeUnknown(f"MWAA gave no answer ({describe(error)})") from error
        if "RestApiStatusCode" not in reply:
            raise OutcomeUnknown("MWAA's answer has no status")
        size = reply.get("ResponseMetadata", {}).get("HTTPHeaders", {}).get("content-length", 0)
        return _relayed(reply["RestApiStatusCode"], reply.get("RestApiResponse"), int(size))

    def _refusal(self, error: ClientError, sent: object) -> Reply:
        response: dict[str, Any] = dict(error.response)
        code = aws_code(error) or ""
        if status := response.get("RestApiStatusCode"):
            return _relayed(status, response.get("RestApiResponse"))
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
        if status == 429 or "Throttl" in code or code in ("TooManyRequestsException", "RequestLimitExceeded"):
            return Reply(429)
        if status == 413:
            return Reply(413)
        if code in _FIXES or status in (401, 403, 404):
            raise NotNow(f"MWAA answered {code} for {self._environment}; {_FIXES.get(code, 'check the role')}")
        # A refusal that does not say whose it is can follow a stored request, as when the response is too large.
        reason = without_payload(response.get("Error", {}).get("Message") or "", sent)
        raise OutcomeUnknown(f"MWAA answered {code}: {reason}" if reason else f"MWAA answered {code}")


def _relayed(status: int, body: object, size: int = 0) -> Reply:
    # MWAA need not pass on an error's body. Without one, its word that the status is Airflow's is all there is.
    return Reply(status, {"detail": ""} if status >= 400 and not body else body, size)
