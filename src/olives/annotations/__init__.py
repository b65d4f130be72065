"""Making masks: edits and their history, the tracker's help, review, and exchange with other tools."""
