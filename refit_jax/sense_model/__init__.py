"""The protocol that every sense model implements, and the types it uses."""
