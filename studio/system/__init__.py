"""The data folder, the database and start-up."""
