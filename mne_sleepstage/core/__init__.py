"""Names, intervals, epochs, times and files: what every other part shares."""
