"""Where this Headrace was installed from. It is on no package index, so its bare name would fetch another package."""

import json
from importlib import metadata
from pathlib import Path


def installed_from() -> str | None:
    """A URL that pip takes, from what the installer recorded (PEP 610)."""
    try:
        recorded = json.loads(metadata.distribution("headrace").read_text("direct_url.json") or "{}")
    except (metadata.PackageNotFoundError, ValueError):
        return None
    if not (url := recorded.get("url")):
        return None
    fragments = []
    if vcs := recorded.get("vcs_info"):
        url = _with_host(f"{vcs['vcs']}+{url}@{vcs['commit_id']}")
    elif digest := recorded.get("archive_info", {}).get("hashes", {}).get("sha256"):
        fragments.append(f"sha256={digest}")
    if folder := recorded.get("subdirectory"):
        fragments.append(f"subdirectory={folder}")
    return f"{url}#{'&'.join(fragments)}" if fragments else str(url)


def as_url(given: str) -> str | None:
    """A URL as it is, or the URL of a wheel or a checkout on this machine."""
    if "://" in given:
        return _with_host(given) if given.isprintable() and " " not in given else None
    path = Path(given)
    return path.resolve().as_uri() if path.is_file() or (path / "pyproject.toml").is_file() else None


def _with_host(url: str) -> str:
    """The pip that comes with Python 3.11 refuses a git URL that has no host."""
    return url.replace("git+file:///", "git+file://localhost/")
