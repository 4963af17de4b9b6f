"""A key as one web page: Python does the modelling, and `web` holds what runs in the browser."""
