"""Feature stages: from samples to the vector that the classifiers take."""
