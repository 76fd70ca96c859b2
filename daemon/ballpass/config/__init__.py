"""The configuration file: one struct for each table, and errors that name the key."""
