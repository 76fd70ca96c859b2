"""Where samples come from: devices and recordings. Knows nothing of bearings."""
