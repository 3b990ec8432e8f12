"""How the local Airflow differs from a fresh installation: private, small and quick to notice changes."""

import secrets
from pathlib import Path

from headrace_cli.local.loopback import HOST

USERNAME = "headrace"
ROLE = "Op"
"""The role that routes ask MWAA for by default, so that a call which needs more fails here too."""
FAB_SETTINGS = {"AIRFLOW__CORE__AUTH_MANAGER": "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager"}
PASSWORDS_FILE = "passwords.json"
DATABASE_FILE = "airflow.db"
DATABASE_SETTING = "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"


def airflow_settings(major_version: int, home: Path, dags: Path, port: int) -> dict[str, str]:
    key = secrets.token_hex(32)
    common = {
        "CORE__DAGS_FOLDER": dags,
        "CORE__LOAD_EXAMPLES": False,
        "CORE__DAGS_ARE_PAUSED_AT_CREATION": False,
        "CORE__EXECUTOR": "LocalExecutor",
        "CORE__PARALLELISM": 4,
        "CORE__HOSTNAME_CALLABLE": "socket.gethostname",
        "CORE__MIN_SERIALIZED_DAG_UPDATE_INTERVAL": 0,
    }
    airflow_3 = {
        "API__HOST": HOST,
        "API__PORT": port,
        "API__WORKERS": 1,  # Airflow 3.0 has four, which on a busy machine are killed for starting too slowly.
        "API__BASE_URL": f"http://{HOST}:{port}",
        "API__SECRET_KEY": key,
        "API_AUTH__JWT_SECRET": key,
        "CORE__EXECUTION_API_SERVER_URL": f"http://{HOST}:{port}/execution/",
        "CORE__AUTH_MANAGER": "airflow.api_fastapi.auth.managers.simple.simple_auth_manager.SimpleAuthManager",
        "CORE__SIMPLE_AUTH_MANAGER_USERS": f"{USERNAME}:{ROLE.lower()}",
        "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": home / PASSWORDS_FILE,
        "DAG_PROCESSOR__REFRESH_INTERVAL": 10,
        "DAG_PROCESSOR__PARSING_PROCESSES": 1,
        "DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH": home / "bundles",
        "WORKERS__EXECUTION_API_TIMEOUT": 30,
    }
    airflow_2 = {
        "WEBSERVER__WEB_SERVER_HOST": HOST,
        "WEBSERVER__WEB_SERVER_PORT": port,
        "WEBSERVER__WORKERS": 1,
        "WEBSERVER__WORKER_REFRESH_BATCH_SIZE": 0,
        "WEBSERVER__SECRET_KEY": key,
        "API__AUTH_BACKENDS": "airflow.api.auth.backend.basic_auth,airflow.api.auth.backend.session",
        "SCHEDULER__DAG_DIR_LIST_INTERVAL": 10,
    }
    chosen = common | (airflow_3 if major_version >= 3 else airflow_2)
    return {f"AIRFLOW__{name}": str(value) for name, value in chosen.items()} | {
        "AIRFLOW_HOME": str(home),
        "_AIRFLOW__SKIP_DATABASE_EXECUTOR_COMPATIBILITY_CHECK": "1",  # lets Airflow 2 use that executor on SQLite
        # SQLite takes one writer at a time: the others wait, where they would fail after five seconds.
        DATABASE_SETTING: f"sqlite:///{home / DATABASE_FILE}?timeout=60",
    }
