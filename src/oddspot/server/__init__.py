"""The review page and the HTTP API: a thin shell over `Detector`."""
