"""The search for rules that reproduce the recordings. `induction` is the way in."""
