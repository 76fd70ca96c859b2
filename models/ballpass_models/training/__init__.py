"""Fitting and exporting models. The only code that imports scikit-learn; the daemon never does."""
