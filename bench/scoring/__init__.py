"""Turn latents into scores. Only this package knows about batches, caching, progress and workers."""
