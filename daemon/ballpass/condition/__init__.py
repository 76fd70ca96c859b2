"""From windows of samples to a point's condition. No thread, clock, disk or network."""
