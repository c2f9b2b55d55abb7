"""Experiments, trees and branch tests."""
