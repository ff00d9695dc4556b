"""The unsupervised trainer of the curvilinear, warped and linear editors."""
