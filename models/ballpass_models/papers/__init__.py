"""The methods of the two papers that docs/explanation/papers.md describes."""
