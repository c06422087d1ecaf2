"""The kinds of array that are ours: on a GPU, packed and quantised."""
