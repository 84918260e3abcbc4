"""The calculations that rules choose among. docs/architecture.md says which does what."""
