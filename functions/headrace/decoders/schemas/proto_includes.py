"""Where protoc finds the imports that serializers take for granted, and so never register."""

import importlib.resources
from pathlib import Path

_OPTION_TARGETS = {"File": "file", "Message": "message", "Field": "field", "Enum": "enum", "EnumValue": "enum_value"}

# Declarations that read Confluent's own types. Kafka Connect's schemas import both.
_CONFLUENT = {
    "confluent/meta.proto": """
        syntax = "proto3";
        package confluent;
        import "google/protobuf/descriptor.proto";
        message Rule { string name = 1; string doc = 2; string expr = 3; string sql = 4; }
        message Meta {
            string doc = 1; map<string, string> params = 2; repeated string tags = 3; repeated Rule rules = 4;
        }
    """
    + "".join(
        f"extend google.protobuf.{target}Options {{ Meta {name}_meta = 1088; }}"
        for target, name in _OPTION_TARGETS.items()
    ),
    "confluent/type/decimal.proto": """
        syntax = "proto3";
        package confluent.type;
        message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }
    """,
}


def include_paths(scratch: Path) -> list[str]:
    """Values for `--proto_path`. Writes into the scratch folder."""
    for name, text in _CONFLUENT.items():
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).write_text(text)
    common_types = Path(str(importlib.resources.files("google.type") / "date.proto")).parent
    return [str(importlib.resources.files("grpc_tools") / "_proto"), f"google/type={common_types}", str(scratch)]
