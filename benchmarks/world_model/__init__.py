"""Training a language world model on many environments, and measuring it on others."""
