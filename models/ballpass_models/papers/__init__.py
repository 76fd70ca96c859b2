"""The methods of the two papers that docs/papers.md describes."""
