"""Failures on demand, written once for simulations, wrapped environments and the recording proxy.

`plan` checks a list of faults against an environment's tools. `injector` decides what they do to one call, as a
generator that asks its caller for the undisturbed reply. Each kind of fault is a registered class in `kinds/`.
"""
