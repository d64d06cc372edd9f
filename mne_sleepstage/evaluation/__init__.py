"""Agreement between two scorings."""
