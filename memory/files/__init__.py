"""Opening files and archives, and cutting them into JSON records."""
