"""CSV files that people keep: the reading that manifests and bearing catalogues share."""
