from tests.function.conftest import deploy, world

__all__ = ["deploy", "world"]
