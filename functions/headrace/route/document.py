"""From a file, as editors and shells save it, to TOML's tables."""

import codecs
import re
import tomllib
from pathlib import Path
from typing import Any

from headrace.route.problems import Problem, RouteError

_CURLY_QUOTES = "\u201c\u201d\u201e\u2018\u2019"
_INVISIBLE = "\u00a0\u200b\u202f\u3000\ufeff"


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        message = f"cannot be read ({error.strerror}); give the path of a route's .toml file"
        raise RouteError([Problem(str(path), None, "", message)]) from None
    try:
        text = data.decode(_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise RouteError([Problem(str(path), line, "", "is not UTF-8 or UTF-16 text; save it as UTF-8")]) from None
    return re.sub(r"\r*\n|\r", "\n", text).removesuffix("\x1a")


def parse(text: str, file: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise RouteError([Problem(file, None, "", "is nested too deeply to be a route file")]) from None
    except ValueError as error:
        cause, _, place = str(error).partition(" (at ")
        lines = text.rstrip("\n").split("\n")
        number = min(int(found[1]), len(lines)) if (found := re.search(r"line (\d+)", place)) else len(lines)
        line = lines[number - 1]
        key = found[1] if (found := re.match(r"\s*([\w.-]+)\s*[=:]", line)) else ""
        raise RouteError([Problem(file, number, key, f"not valid TOML ({cause}); {_fix(cause, line)}")]) from None


def _encoding(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" in data[:2]:
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return "utf-8-sig"


def _fix(cause: str, line: str) -> str:
    if any(quote in line for quote in _CURLY_QUOTES):
        return 'replace the curly quotes with straight ones (")'
    if any(space in line for space in _INVISIBLE):
        return "the line holds a non-breaking or invisible space, so type it again"
    if line.lstrip().startswith("```"):
        return "remove the ``` lines, which belong to the page that this was copied from"
    if "twice" in cause or "overwrite" in cause:
        return "write each key once, and for several sinks or filters use [[sink]] or [[filters]]"
    if re.search(r"=\s*(True|False|TRUE|FALSE|None)\b", line):
        return "write true or false in lower case, and leave a key out instead of None"
    if "\\" in line:
        return "put text that holds a backslash in single quotes"
    return 'write key = value, with text in quotes, as in type = "Kinesis"'
