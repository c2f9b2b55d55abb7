"""What every view and API route builds on."""
