"""Turn specs into checked components, and tell whether a component has changed."""
