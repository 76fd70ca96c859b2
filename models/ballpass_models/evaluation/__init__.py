"""Scores, intervals and splits for labelled recordings; each respects the physical bearings."""
