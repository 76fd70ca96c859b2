"""`ballpass evaluate`: tries models on a manifest, and reports how they did."""
