"""Turns runs and their labels into datasets that trainers accept unchanged."""
