"""The whole loop on shipped recordings.

`train.jsonl` and `test.jsonl` were recorded from @modelcontextprotocol/server-memory by `scripts/record_demo.py`.
"""
