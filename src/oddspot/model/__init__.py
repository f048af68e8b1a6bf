"""What is learned, as typed state, and the files that hold it."""
