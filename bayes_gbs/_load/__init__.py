"""Opening a saved search of any kind. It sits above the jobs and the readers, to know them all."""
