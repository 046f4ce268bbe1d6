"""From episodes to the rows that each stage trains on. Nothing here needs torch."""
