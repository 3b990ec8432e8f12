"""A morning's records from a made-up web shop."""

import json
import random
from collections import defaultdict
from typing import Any

from headrace_cli.local.producers import Outgoing, kpl_aggregate

Document = dict[str, Any]

_CITIES = ("Köln", "São Paulo", "東京", "Austin", "Łódź", "Nairobi")
_PRODUCTS = {"kettle": 3990, "grinder": 8450, "filter-papers": 495, "scale": 2900, "beans-1kg": 2375}


class Shop:
    def __init__(self) -> None:
        self._random = random.Random(1)
        self.orders = [self._order(number) for number in range(300)]
        self.uploads = [self._upload(number) for number in range(100)]
        self.payments = [self._payment(order) for order in self.orders[:60]]

    def order_records(self) -> list[Outgoing]:
        """The first hundred one by one; the rest as the Kinesis Producer Library packs them, by customer."""
        by_customer = defaultdict(list)
        for order in self.orders[100:]:
            by_customer[order["customer"]].append(_encode(order))
        single = [Outgoing(_encode(order), order["customer"]) for order in self.orders[:100]]
        return single + [kpl_aggregate(customer, payloads) for customer, payloads in by_customer.items()]

    def upload_records(self) -> list[Outgoing]:
        return [Outgoing(_encode(upload), headers={"origin": "scanner"}) for upload in self.uploads]

    def payment_records(self) -> list[Outgoing]:
        return [Outgoing(_encode(payment), payment["order"], {"schema": "payment.v2"}) for payment in self.payments]

    def _order(self, number: int) -> Document:
        products = self._random.sample(sorted(_PRODUCTS), self._random.randint(1, 3))
        return {
            "id": f"order-{number:04}",
            "customer": f"customer-{self._random.randrange(20):02}",
            "status": self._random.choices(["paid", "open", "cancelled"], [6, 3, 1])[0],
            "city": self._random.choice(_CITIES),
            "items": products,
            "total_cents": sum(_PRODUCTS[product] for product in products),
        }

    def _upload(self, number: int) -> Document:
        return {
            "id": f"upload-{number:04}",
            "key": f"invoices/{self._random.choice(_CITIES)}/{number}.pdf",
            "bytes": self._random.randrange(20_000, 900_000),
        }

    def _payment(self, order: Document) -> Document:
        return {
            "id": order["id"].replace("order", "payment"),
            "order": order["id"],
            "status": self._random.choices(["settled", "pending"], [4, 1])[0],
            "amount_cents": order["total_cents"],
        }


def _encode(document: Document) -> bytes:
    return json.dumps(document, ensure_ascii=False).encode()
