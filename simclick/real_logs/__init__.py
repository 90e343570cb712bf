"""What is done with a log of your own, with a folder for each command."""
