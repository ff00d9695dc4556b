"""Methods that are fitted, not trained: bases of the latent space, global and local."""
