"""A recording as JSON: bytes are tagged, and long values compressed."""

import base64
import json
import zlib

_LONG = 20_000


def write(path, recording):
    lines = []
    for key, value in _packed(recording).items():
        entries = ",\n".join(f"  {json.dumps(entry)}" for entry in value) if isinstance(value, list) else ""
        lines.append(f'"{key}": ' + (f"[\n{entries}\n]" if entries else json.dumps(value)))
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def read(path):
    return json.loads(path.read_text(), object_hook=_unpacked)


def _packed(value):
    match value:
        case dict():
            return {key: _packed(item) for key, item in value.items()}
        case list() | tuple():
            return [_packed(item) for item in value]
        case str() if len(value) > _LONG:
            return {"$zlib": base64.b64encode(zlib.compress(value.encode(), 9)).decode()}
        case bytes():
            return {"$latin1": _packed(value.decode("latin-1"))}
    return value


def _unpacked(value):
    match value:
        case {"$zlib": text}:
            return zlib.decompress(base64.b64decode(text)).decode()
        case {"$latin1": text}:
            return text.encode("latin-1")
    return value
