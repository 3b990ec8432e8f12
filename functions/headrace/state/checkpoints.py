"""Claims and commits. Each is conditional, so that a repeated or late request changes nothing that matters."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from headrace.model.errors import NotNow, aws_code, describe, or_not_now
from headrace.model.identity import Lane, Scope
from headrace.model.position import WHOLE
from headrace.model.services import Services
from headrace.state.checkpoint import CHECKPOINT_VERSION, Checkpoint, Item, number

if TYPE_CHECKING:
    from types_boto3_dynamodb import DynamoDBClient
    from types_boto3_dynamodb.type_defs import PutTypeDef

T = TypeVar("T")

MESSAGE_LIFETIME = 30 * 24 * 3600
"""Twice what SQS can keep a message."""
_ITEMS_PER_CALL = 100
_ATTEMPTS = 4

_CLAIM = (
    "SET holder = :me, held_until = :until, version = if_not_exists(version, :version), "
    "revision = if_not_exists(revision, :zero), "
    "opened_by = if_not_exists(opened_by, :me), opened_at = if_not_exists(opened_at, :now)"
)
_FREE = "attribute_not_exists(held_until) OR held_until < :now OR holder = :me"
_MINE = "holder = :me AND revision = :revision"
_UNCHANGED = "attribute_not_exists(pk) OR revision = :revision OR (holder = :me AND revision = :next)"


@dataclass(frozen=True)
class Claim:
    holder: str
    since: float
    until: float


class Checkpoints:
    def __init__(self, services: Services, scope: Scope) -> None:
        self._services = services
        self._scope = scope

    @property
    def _dynamodb(self) -> "DynamoDBClient":
        return self._services.aws("dynamodb")

    def claim(self, lanes: Sequence[Lane], claim: Claim) -> dict[Lane, Checkpoint]:
        """The checkpoints of the lanes now claimed, with `held_until` still that of the claim before.

        A finished message needs no claim and comes back without a holder. Lanes out of reach are left out.
        """
        claimed: dict[Lane, Checkpoint] = {}

        def claim_some(some: Sequence[Lane]) -> None:
            try:
                with or_not_now("the checkpoint table is out of reach"):
                    if some[0].is_message:
                        claimed.update(self._claim_messages(some, claim))
                    else:
                        claimed.update(self._claim_stream(some[0], claim))
            except NotNow as error:
                self._services.log.error("Records stay in the source", extra={"cause": str(error)})

        self._services.side_by_side(claim_some, list(_calls(lanes)))
        return claimed

    def commit(self, checkpoints: Mapping[Lane, Checkpoint], claim: Claim) -> None:
        """Replace the checkpoints that are still claimed. A commit that fails leaves its lane open, which is safe."""

        def commit_some(some: Sequence[Lane]) -> None:
            puts = {}
            for lane in some:
                checkpoint = checkpoints[lane]
                values = {":me": {"S": claim.holder}, ":revision": number(checkpoint.revision)}
                puts[lane] = self._put(lane, replace(checkpoint, revision=checkpoint.revision + 1), _MINE, values)
            try:
                self._write(puts)
            except Exception as error:
                self._services.log.warning("A commit failed; its lanes stay open", extra={"cause": describe(error)})

        self._services.side_by_side(commit_some, list(_calls(list(checkpoints))))

    def read(self, lanes: Sequence[Lane]) -> dict[Lane, Checkpoint]:
        found: dict[Lane, Checkpoint] = {}
        with or_not_now("the checkpoint table is out of reach"):
            for some in _chunks(lanes):
                items = self._get([self._scope.key(lane) for lane in some])
                found |= {lane: Checkpoint.from_item(items.get(self._scope.key(lane))) for lane in some}
        return found

    def _claim_stream(self, lane: Lane, claim: Claim) -> dict[Lane, Checkpoint]:
        try:
            reply = self._dynamodb.update_item(
                TableName=self._services.table,
                Key={"pk": {"S": self._scope.key(lane)}},
                UpdateExpression=_CLAIM,
                ConditionExpression=_FREE,
                ExpressionAttributeValues={
                    ":me": {"S": claim.holder},
                    ":now": number(claim.since),
                    ":until": number(claim.until),
                    ":version": number(CHECKPOINT_VERSION),
                    ":zero": number(0),
                },
                ReturnValues="ALL_OLD",
            )
        except Exception as error:
            if aws_code(error) == "ConditionalCheckFailedException":
                return {}
            raise
        return {lane: _opened(Checkpoint.from_item(reply.get("Attributes")), claim)}

    def _claim_messages(self, lanes: Sequence[Lane], claim: Claim) -> dict[Lane, Checkpoint]:
        # A transaction returns no items, so read first, and write on the condition that nothing changed.
        finished, wanted, puts = {}, {}, {}
        for lane, stored in self.read(lanes).items():
            if stored.progress.position[1] == WHOLE and stored.progress.position[0] >= 0:
                finished[lane] = replace(stored, holder="", opened_by="")
            elif stored.held_until < claim.since:
                wanted[lane] = replace(_opened(stored, claim), revision=stored.revision + 1)
                values = {
                    ":me": {"S": claim.holder},
                    ":revision": number(stored.revision),
                    ":next": number(stored.revision + 1),
                }
                puts[lane] = self._put(lane, replace(wanted[lane], held_until=claim.until), _UNCHANGED, values)
        return finished | {lane: wanted[lane] for lane in self._write(puts)}

    def _put(self, lane: Lane, checkpoint: Checkpoint, condition: str, values: Item) -> "PutTypeDef":
        item = checkpoint.to_item(self._scope.key(lane))
        if lane.is_message:
            item["expires_at"] = number(int(self._services.clock.now()) + MESSAGE_LIFETIME)
        return {
            "TableName": self._services.table,
            "Item": item,
            "ConditionExpression": condition,
            "ExpressionAttributeValues": values,
        }

    def _write(self, puts: dict[Lane, "PutTypeDef"]) -> list[Lane]:
        """The lanes whose condition held."""
        for attempt in range(_ATTEMPTS):
            try:
                if len(puts) == 1:
                    self._dynamodb.put_item(**next(iter(puts.values())))
                elif puts:
                    self._dynamodb.transact_write_items(TransactItems=[{"Put": put} for put in puts.values()])
                return list(puts)
            except Exception as error:
                if aws_code(error) == "ConditionalCheckFailedException":
                    return []
                if aws_code(error) != "TransactionCanceledException":
                    raise
                reasons = getattr(error, "response", {}).get("CancellationReasons", [])
                refused = {
                    lane
                    for lane, reason in zip(puts, reasons, strict=False)
                    if reason.get("Code") == "ConditionalCheckFailed"
                }
                puts = {lane: put for lane, put in puts.items() if lane not in refused}
                if not refused:
                    self._pause(attempt)
        raise NotNow(
            "DynamoDB kept cancelling a transaction; it is throttled, or other invocations want these messages"
        )

    def _get(self, keys: Sequence[str]) -> dict[str, Item]:
        table = self._services.table
        items: dict[str, Item] = {}
        wanted: Sequence[Item] = [{"pk": {"S": key}} for key in keys]
        for attempt in range(_ATTEMPTS):
            reply = self._dynamodb.batch_get_item(RequestItems={table: {"Keys": wanted, "ConsistentRead": True}})
            items |= {item["pk"]["S"]: item for item in reply["Responses"].get(table, [])}
            if not (left := reply.get("UnprocessedKeys")):
                return items
            wanted = left[table]["Keys"]
            self._pause(attempt)
        raise NotNow("DynamoDB throttles reads of the checkpoint table")

    def _pause(self, attempt: int) -> None:
        self._services.clock.sleep(0.05 * 2**attempt * self._services.clock.random())


def _opened(stored: Checkpoint, claim: Claim) -> Checkpoint:
    return replace(
        stored,
        holder=claim.holder,
        # A claim that the client repeated finds its own claim, under which nothing was sent yet.
        held_until=min(stored.held_until, claim.since),
        opened_by=stored.opened_by or claim.holder,
        opened_at=stored.opened_at or claim.since,
    )


def _calls(lanes: Sequence[Lane]) -> Iterator[Sequence[Lane]]:
    """Messages share calls. A stream's lane has its own, so that it never waits for another."""
    yield from ([lane] for lane in lanes if not lane.is_message)
    yield from _chunks([lane for lane in lanes if lane.is_message])


def _chunks(values: Sequence[T]) -> Iterator[Sequence[T]]:
    return (values[start : start + _ITEMS_PER_CALL] for start in range(0, len(values), _ITEMS_PER_CALL))
