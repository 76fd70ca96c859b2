"""From a driver's blocks to windows of samples, and the shaft's speed during each."""
