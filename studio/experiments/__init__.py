"""Experiments, trees and pivot tests."""
