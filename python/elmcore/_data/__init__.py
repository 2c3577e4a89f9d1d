"""Arguments, labels, and rows wherever they lie."""
