"""Failures on demand, written once for simulations, wrapped environments and the recording proxy.

`plan` checks a list of faults against some tools. `turn` decides what they do to one call, as a generator that asks
its driver for the undisturbed reply. A kind is a file in `kinds/`, and a line in the table there.
"""
