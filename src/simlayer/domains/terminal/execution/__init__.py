"""`--execute`: a command runs for real in a sandbox, on the state's files, and its changes return to the state.

`executor` goes from a state to the next, `job` runs one command on a set of files, and `history` supplies `.git`.
"""
