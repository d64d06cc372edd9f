"""Training of bundles. The only package that imports TensorFlow."""
