"""The changes that a write might make to the state as it is known so far. `climb.py` tests them."""
