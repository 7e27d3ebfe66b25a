"""Protobuf message classes from a short list of their fields, so that the real parsers can read what we need."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field: Any = descriptor_pb2.FieldDescriptorProto


def message_classes(messages: dict[str, str], enums: dict[str, list[str]] | None = None) -> dict[str, Any]:
    """Each message lists its fields as `NAME=NUMBER:TYPE`. `[T]` is repeated, and `{T}` is a map from strings.

    They live in a pool of their own, so they do not clash with Triton's or KServe's in the same process.
    """
    file = descriptor_pb2.FileDescriptorProto(name="shapegate.proto", syntax="proto3")
    for name, values in (enums or {}).items():
        file.enum_type.add(name=name, value=[{"name": value, "number": n} for n, value in enumerate(values)])
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for field in fields.split():
            field_name, number, kind = field.replace("=", ":").split(":")
            _add_field(message, field_name, int(number), kind)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in messages}


def _add_field(message: Any, name: str, number: int, kind: str) -> None:
    label = _Field.LABEL_REPEATED if kind[0] in "[{" else _Field.LABEL_OPTIONAL
    if kind[0] == "{":
        entry = message.nested_type.add(name=f"{name.title().replace('_', '')}Entry", options={"map_entry": True})
        _add_field(entry, "key", 1, "string")
        _add_field(entry, "value", 2, kind[1:-1])
        kind = f"{message.name}.{entry.name}"
    kind = kind.strip("[]")
    typed = {"type": f"TYPE_{kind.upper()}"} if kind.islower() else {"type_name": f".{kind}"}
    message.field.add(name=name, number=number, label=label, **typed)
