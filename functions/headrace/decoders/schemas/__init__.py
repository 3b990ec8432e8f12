"""What Avro and Protobuf share: the header before a payload, and the registries that it points into."""
