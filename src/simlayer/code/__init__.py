"""Runs a world's `tools.py`. `runner.py` is the interface, and `api.py` is what the file's author sees.

A sandboxed process imports these modules too, so they import little: nothing of `world`, and no file or network code.
"""
