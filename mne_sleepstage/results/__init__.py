"""What scoring gives, and the statistics that are counted from it."""
