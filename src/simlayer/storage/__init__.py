"""Files on disk: reading them as people save them, writing them whole, and logs of episodes."""
