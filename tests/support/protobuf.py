"""Protobuf's wire format, so that tests can write runs and read exports without gpuprof's code."""

from collections import defaultdict


def varint(value):
    value &= 2**64 - 1
    out = bytearray()
    while value > 127:
        out.append(value & 127 | 128)
        value >>= 7
    return bytes(out + bytes([value]))


def zigzag(value):
    return value << 1 ^ value >> 63


class Fixed(int):
    """A fixed64."""


def encode(fields):
    """From a dict of field numbers. A list is a repeated field, and a dict a message."""
    out = b""
    for number, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, Fixed):
                out += varint(number << 3 | 1) + value.to_bytes(8, "little")
            elif isinstance(value, int):
                out += varint(number << 3) + varint(value)
            else:
                data = encode(value) if isinstance(value, dict) else value
                data = data.encode() if isinstance(data, str) else data
                out += varint(number << 3 | 2) + varint(len(data)) + data
    return out


def decode(data):
    """To a dict from field numbers to lists of integers or bytes."""
    fields, at = defaultdict(list), 0

    def read():
        nonlocal at
        value = shift = 0
        while True:
            value |= (data[at] & 127) << shift
            at, shift = at + 1, shift + 7
            if data[at - 1] < 128:
                return value

    while at < len(data):
        number, form = divmod(read(), 8)
        value = 8 if form == 1 else read()
        if form:
            value, at = data[at : at + value], at + value
        fields[number].append(value)
    return fields
