"""An Android phone."""
