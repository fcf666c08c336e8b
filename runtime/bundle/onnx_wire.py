"""An ONNX tensor can name any file as its content. This finds one that does, without onnx."""

from collections.abc import Iterator

EXTERNAL_DATA = "external data"
# From onnx.proto: the fields, by number, through which a message can hold a tensor.
PATHS = {
    "model": {7: "graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {13: EXTERNAL_DATA},
}
VARINT, NESTED, FIXED_BYTES = 0, 2, {1: 8, 5: 4}  # protobuf's wire types


def is_self_contained(graph: bytes) -> bool:
    if b"location" not in graph:  # the key under which the file is named
        return True
    pending = [("model", memoryview(graph))]
    try:
        while pending:
            kind, message = pending.pop()
            if kind == EXTERNAL_DATA:
                return False
            pending += [(PATHS[kind][n], part) for n, part in _nested(message) if n in PATHS[kind]]
    except (IndexError, KeyError):  # what cannot be read here might be read elsewhere
        return False
    return True


def _nested(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    position = 0
    while position < len(message):
        tag, position = _varint(message, position)
        number, wire_type = divmod(tag % 2**32, 8)
        if wire_type == VARINT:
            _, position = _varint(message, position)
        elif wire_type == NESTED:
            length, position = _varint(message, position)
            yield number, message[position : position + length]
            position += length
            if position > len(message):
                raise IndexError
        else:
            position += FIXED_BYTES[wire_type]


def _varint(message: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(message[position : position + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, position + count + 1
    raise IndexError
