"""`view`: episodes, worlds and results as web pages. They have no script, load nothing, and change no file."""
