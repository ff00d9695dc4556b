"""`bench train --supervised`: editors that learn one index for each attribute from a set of predictors."""
