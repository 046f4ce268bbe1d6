"""An example of simlayer's plug-ins, for a made-up message queue."""
