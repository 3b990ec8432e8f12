"""Exactly once, from a Lambda that delivers at least once. It imports no source and no sink.

A *lane* is what a source keeps in order: a shard, a topic partition or one SQS message. For each sink, a lane's
*checkpoint* says which of its records that sink has. Three rules keep a record from arriving twice:

Claim
    Before it sends, an invocation claims the lane with a conditional write, which also marks the lane *open*. No
    other invocation can send on it until the claim is committed or has run out.
Settle
    After a send with an unknown outcome, nothing follows on that lane until the send is found in the sink, or
    until the sink can no longer store it.
Read back
    Whoever claims a lane that was left open first asks the sink what arrived, and moves the checkpoint past that.

An idempotent sink needs only the first rule, since a repeat carries the same ids.

Read `state.checkpoint` first, for what is stored. A record's *mark* is the position to which it moves a checkpoint, and
a *span* is a run of such positions. Then read `lane` (a claimed lane's states), `delivery` (the steps for one batch),
`sending` (what follows from each outcome), `settle` and `read_back` (the two rules), `packing` (records into calls),
and `once` (sends that do not come from the source).
"""

from headrace.delivery.delivery import Delivery

__all__ = ["Delivery"]
