"""The stages of the protocol. Each asks the scorer for scores and records figures; none renders."""
