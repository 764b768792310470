"""Parameter studies: many flows, with one file, one table and one dataset."""
