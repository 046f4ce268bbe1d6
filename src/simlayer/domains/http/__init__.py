"""HTTP: a REST API as an environment, and recording it. `core.http` says how a request becomes a call."""
