"""The web console: a page, and the JSON API under it. The table [console] turns it on."""
