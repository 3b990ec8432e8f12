"""KPL aggregates, written by protobuf itself."""

import hashlib

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory


def aggregate_class():
    file = descriptor_pb2.FileDescriptorProto(name="kpl.proto")
    kinds = descriptor_pb2.FieldDescriptorProto
    record, aggregate = file.message_type.add(name="Record"), file.message_type.add(name="Aggregate")
    record.field.add(name="key_index", number=1, type=kinds.TYPE_UINT64)
    record.field.add(name="hash_index", number=2, type=kinds.TYPE_UINT64)
    record.field.add(name="data", number=3, type=kinds.TYPE_BYTES)
    record.field.add(name="future", number=9, type=kinds.TYPE_FIXED64)
    aggregate.field.add(name="keys", number=1, type=kinds.TYPE_STRING, label=kinds.LABEL_REPEATED)
    aggregate.field.add(name="records", number=3, type_name="Record", label=kinds.LABEL_REPEATED)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Aggregate"))


Aggregate = aggregate_class()


def framed(message):
    return bytes.fromhex("f3899ac2") + message + hashlib.md5(message).digest()


def aggregate(*parts):
    """Each part has the key `k` and its number."""
    records = [{"key_index": number, "data": data} for number, data in enumerate(parts)]
    return framed(Aggregate(keys=[f"k{number}" for number in range(len(parts))], records=records).SerializeToString())
