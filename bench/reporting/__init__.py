"""Tables, figures and checks, made from run folders and from nothing else."""
