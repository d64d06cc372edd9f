"""Detection of events: signals in, tables out."""
