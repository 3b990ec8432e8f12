"""Protobuf schemas as message descriptors, from `.proto` text or a compiled descriptor set."""

import tempfile
from pathlib import Path

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from headrace.decoders.schemas.proto_includes import include_paths
from headrace.decoders.schemas.registry import Definition

_MAIN = "headrace_record.proto"


def from_file(path: Path, folder: Path) -> list[FileDescriptor]:
    """The file, after those that it imports. Imports are found from the route's folder and from the file's."""
    content = path.read_bytes()
    if path.suffix != ".proto":
        return _link(content)
    return _link(_compile(path.resolve(), [path.resolve().parent, folder.resolve()]))


def from_definition(definition: Definition) -> list[FileDescriptor]:
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory).resolve()
        for name, text in {**definition.references, _MAIN: definition.text}.items():
            file = (root / name).resolve()
            if root not in file.parents:
                raise ValueError("a reference's name is not a relative path")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
        return _link(_compile(root / _MAIN, [root]))


def _compile(file: Path, roots: list[Path]) -> bytes:
    from grpc_tools import protoc  # slow to load, and a descriptor set needs none of it

    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, "set.desc")
        options = [f"--proto_path={root}" for root in (*roots, *include_paths(Path(directory)))]
        options += ["--include_imports", f"--descriptor_set_out={output}"]
        if protoc.main(["protoc", *options, str(file)]) != 0:
            raise ValueError("protoc refused it, and wrote why to standard error")
        return output.read_bytes()


def _link(descriptor_set: bytes) -> list[FileDescriptor]:
    # A pool for each schema, since two versions of one schema define the same names.
    pool = DescriptorPool()
    try:
        files = FileDescriptorSet.FromString(descriptor_set).file
        linked = [pool.AddSerializedFile(file.SerializeToString()) for file in files]
    except (DecodeError, TypeError):
        linked = []
    if not linked:
        raise ValueError("give a .proto file, or the output of protoc --include_imports --descriptor_set_out")
    return linked
