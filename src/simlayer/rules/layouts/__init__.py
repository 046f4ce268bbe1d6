"""Layouts: how a server writes data as text. One layout both renders the data and reads it back."""
