"""One self-contained, printable page for a work order."""
