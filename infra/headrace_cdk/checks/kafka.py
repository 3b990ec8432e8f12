"""An old name: import from `headrace_cdk.sources.kafka`."""

from headrace_cdk.sources.kafka import misplaced_secrets as misplaced_secrets
