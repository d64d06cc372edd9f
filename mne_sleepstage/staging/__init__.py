"""Sleep staging: experts, their fusion, and the result."""
