"""Protobuf's and Avro's numbers of variable length."""


def read_varint(data: bytes, offset: int) -> tuple[int, int]:
    """An unsigned varint and the offset after it. Raises ValueError."""
    value = 0
    for count, byte in enumerate(data[offset : offset + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, offset + count + 1
    raise ValueError("a number is cut short or too long")


def read_zigzag(data: bytes, offset: int) -> tuple[int, int]:
    value, offset = read_varint(data, offset)
    return (value >> 1) ^ -(value & 1), offset
