"""Other libraries: their arrays, their graphs and their thread limits."""
