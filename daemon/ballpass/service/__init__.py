"""The running daemon: joins sources, points, the store and the outputs."""
