from botocore.exceptions import ClientError, EndpointConnectionError, ReadTimeoutError


def aws_error(code, status=400, **fields):
    return ClientError({"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}, **fields}, "Call")


def timed_out():
    return ReadTimeoutError(endpoint_url="http://127.0.0.1")


def refused():
    return EndpointConnectionError(endpoint_url="http://127.0.0.1")
