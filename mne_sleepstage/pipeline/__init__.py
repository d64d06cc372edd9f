"""The public scoring functions, around one table of tasks."""
