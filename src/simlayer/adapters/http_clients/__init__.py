"""Recording or simulating the requests that HTTP clients make in this process."""
