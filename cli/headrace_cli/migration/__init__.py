"""From DAG files and Oura's daemon.toml to route files. Nothing here runs or imports a user's code."""
