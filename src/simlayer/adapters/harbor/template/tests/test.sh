#!/bin/sh
exec python3 /tests/reward.py /episode/outcome.json /logs/verifier/reward.json
