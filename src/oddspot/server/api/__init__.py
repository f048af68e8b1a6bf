"""The HTTP calls, one router to a file. Each parses a request, and calls the state or the detector."""
