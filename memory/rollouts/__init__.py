"""Running an agent with memory: environments, the loop, experiments' tables, trees and branches."""
