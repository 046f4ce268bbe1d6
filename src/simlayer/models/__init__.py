"""Language-model back ends, and the prompt that turns one into a world model."""
