"""IAM's decision on one identity policy, for the few condition operators that the stacks use."""

import re

from tests.infra.support import as_list

FROM_CODE = {"lambda:SourceFunctionArn": ["the function"]}


def _like(pattern, value):
    parts = re.findall(r"\$\{[*?$]\}|.", pattern)
    wildcards = {"*": ".*", "?": "."}
    return re.fullmatch("".join(wildcards.get(p) or re.escape(p[2] if len(p) > 1 else p) for p in parts), value)


def _holds(operator, expected, values):
    if operator == "Null":
        return (expected == "true") == (not values)
    assert operator == "ForAllValues:StringLike"
    return all(any(_like(pattern, value) for pattern in expected) for value in values)


def allows(statements, action, resource, context=FROM_CODE):
    effects = {
        statement["Effect"]
        for statement in statements
        if any(_like(pattern, action) for pattern in as_list(statement["Action"]))
        and any(_like(pattern, resource) for pattern in as_list(statement["Resource"]))
        and all(
            _holds(operator, expected, context.get(key, []))
            for operator, tests in statement.get("Condition", {}).items()
            for key, expected in tests.items()
        )
    }
    return effects == {"Allow"}


def allows_lambda(statements, action, resource):
    """For Lambda's pollers, which act under the role but outside the function."""
    return allows(statements, action, resource, context={})
