"""Model bundles: their format, registry and cards."""
