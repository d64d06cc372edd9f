"""From a Raw to clean signals: roles, derivations, reading and quality."""
