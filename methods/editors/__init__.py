"""The editors themselves: how each one moves a latent."""
