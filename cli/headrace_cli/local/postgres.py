"""A throw-away PostgreSQL on loopback, for the tests and benchmarks."""

import os
import pwd
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from headrace_cli.local.errors import StandInError
from headrace_cli.local.loopback import HOST, free_port
from headrace_cli.local.processes import Process, clean_environment
from headrace_cli.local.programs import find_program
from headrace_cli.local.startable import Startable

_AS_USER = "import os, sys; os.setuid(int(sys.argv[1])); os.execv(sys.argv[2], sys.argv[2:])"


class Postgres(Startable):
    def __init__(self, log: Path) -> None:
        self._log = log
        self._port = free_port()
        self._password = secrets.token_hex(8)
        self._folder: Path | None = None
        self._programs = Path()
        self._server: Process | None = None
        self.address = f"headrace:{self._password}@{HOST}:{self._port}/postgres"

    def start(self) -> None:
        self._folder = folder = Path(tempfile.mkdtemp(prefix="headrace-postgres-"))
        # PostgreSQL refuses to run as root, which is who many containers run as.
        user = os.geteuid() or pwd.getpwnam("nobody").pw_uid
        os.chown(folder, user, -1)
        self._programs = find_program("initdb", "postgresql", folder, self._log).parent
        (folder / "password").write_text(self._password)

        def run(program: str, *arguments: str) -> Process:
            command = [sys.executable, "-c", _AS_USER, str(user), str(self._programs / program), *arguments]
            return Process(program, [*command, "-D", str(folder / "data")], clean_environment(), self._log)

        login = ("--username=headrace", "--auth=scram-sha-256", f"--pwfile={folder / 'password'}")
        run("initdb", *login, "--encoding=UTF8", "--no-locale").finish()
        self._server = run("postgres", "-h", HOST, "-p", str(self._port), "-k", "", "-c", "track_commit_timestamp=on")
        self._server.wait_until(lambda: self._psql("select 1").returncode == 0, 60)

    def stop(self) -> None:
        if self._server:
            self._server.kill()
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def rows(self, query: str) -> list[list[str]]:
        """Runs one or more statements, and returns what they select, as text."""
        answer = self._psql(query)
        if answer.returncode:
            raise StandInError(f"PostgreSQL refused a query: {answer.stderr}")
        return [line.split("\t") for line in answer.stdout.splitlines()]

    def _psql(self, query: str) -> subprocess.CompletedProcess[str]:
        options = ("--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "-F", "\t", "--set=ON_ERROR_STOP=1")
        command = [str(self._programs / "psql"), *options, f"postgresql://{self.address}"]
        return subprocess.run(command, input=query, capture_output=True, text=True, env=clean_environment())
