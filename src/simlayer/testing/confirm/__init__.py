"""`test --confirm`: the same runs on the real environment, judged by what that environment shows."""
