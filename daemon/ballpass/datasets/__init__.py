"""Recordings on disk: their manifests, and diagnosing, training and evaluating on them."""
